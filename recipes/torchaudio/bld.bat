set "BUILD_VERSION=%PKG_VERSION%"
set "CMAKE_BUILD_PARALLEL_LEVEL=%CPU_COUNT%"
set "BUILD_KALDI=0"
set "BUILD_CTC_DECODER=0"
set "USE_FFMPEG=0"
set "DISTUTILS_USE_SDK=1"

"%PYTHON%" -m pip install . --no-deps --no-build-isolation -v
if errorlevel 1 exit 1

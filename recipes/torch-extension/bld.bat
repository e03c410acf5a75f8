set "MAX_JOBS=%CPU_COUNT%"
set "DISTUTILS_USE_SDK=1"

"%PYTHON%" -m pip install . --no-deps --no-build-isolation -v
if errorlevel 1 exit 1

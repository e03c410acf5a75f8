@rem Compiles everything once. A DLL cannot be linked with symbols missing, so the bindings are built here too.
call "%RECIPE_DIR%\environment.bat"
if not exist third_party\nccl mkdir third_party\nccl

"%PYTHON%" -m pip install . --no-deps --no-build-isolation --no-compile -v --target build\core
if errorlevel 1 exit 1

@rem Compiles the bindings for one Python. The package keeps its own DLLs, as Windows has no links for everyone.
call "%RECIPE_DIR%\environment.bat"

@rem Without build.ninja, setup.py runs CMake again, which then finds this Python. The object files stay.
del build\build.ninja
"%PYTHON%" -m pip install . --no-deps --no-build-isolation -v
if errorlevel 1 exit 1

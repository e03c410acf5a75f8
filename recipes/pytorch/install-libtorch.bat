for %%F in (ATen c10 caffe2 torch) do xcopy /e /i /q build\core\torch\include\%%F "%LIBRARY_INC%\%%F" || exit 1
xcopy /e /i /q build\core\torch\share\cmake "%LIBRARY_PREFIX%\share\cmake" || exit 1
del build\core\torch\lib\torch_python.* build\core\torch\lib\_C.lib
xcopy /i /q build\core\torch\lib\*.dll "%LIBRARY_BIN%" || exit 1
xcopy /i /q build\core\torch\lib\*.lib "%LIBRARY_LIB%" || exit 1
@rem PyTorch's CMake files look for the DLLs beside the import libraries.
powershell -NoProfile -Command "Get-ChildItem $env:LIBRARY_PREFIX\share\cmake\Caffe2\Caffe2Targets-*.cmake | ForEach-Object { (Get-Content $_) -replace '/lib/(\w+\.dll)', '/bin/$1' | Set-Content $_ }" || exit 1

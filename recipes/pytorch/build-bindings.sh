#!/usr/bin/env bash
# Compiles the bindings for one Python, in the folder where build.sh compiled the rest.
set -euo pipefail
source "$RECIPE_DIR/environment.sh"

# Without build.ninja, setup.py runs CMake again, which then finds this Python. The object files stay.
rm -rf build/build.ninja build/lib.* build/temp.*
"$PYTHON" -m pip install . --no-deps --no-build-isolation -v

# torch looks for its libraries and headers inside itself, so link libtorch's in place of the copies.
cd build/libtorch
for path in bin/* include/* lib/* share/cmake; do
  rm -rf "${SP_DIR:?}/torch/$path"
  ln -s "$PREFIX/$path" "$SP_DIR/torch/$path"
done

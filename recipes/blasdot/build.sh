#!/usr/bin/env bash
set -euo pipefail

# Every pin of the variant is a variable here.
case "$blas_impl" in
  mkl) flags=(-DWITH_MKL -lmkl_rt) ;;
  openblas) flags=(-lopenblas) ;;
esac
if [[ "$accelerator" == cuda ]]; then
  flags+=(-DWITH_CUDA -ldl -lcudart -lcublas -lmagma)
fi

mkdir -p "$PREFIX"/{bin,include,lib}
$CC $CFLAGS $LDFLAGS -shared blasdot.c "${flags[@]}" -o "$PREFIX/lib/libblasdot.so"
$CC $CFLAGS $LDFLAGS main.c -lblasdot -o "$PREFIX/bin/blasdot"
cp blasdot.h "$PREFIX/include/"

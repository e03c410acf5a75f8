"""Load the library and ask it for its version. Needs no GPU."""

import ctypes
import sys

parts = [ctypes.c_int() for _ in range(3)]
ctypes.CDLL(f"{sys.prefix}/lib/libmagma.so").magma_version(*map(ctypes.byref, parts))
found = ".".join(str(part.value) for part in parts)
assert found == sys.argv[1], found

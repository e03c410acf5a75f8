description: CPU with MKL
extends: _cpu
default: true
pins:
  mkl: "2024.2"   # 2022.2 comes as a .tar.bz2 of over a gigabyte, which is slow to unpack

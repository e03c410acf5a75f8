description: CPU with MKL
extends: _cpu
default: true

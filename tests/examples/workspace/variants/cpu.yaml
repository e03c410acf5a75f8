extends: _base
default: true

extends: _base

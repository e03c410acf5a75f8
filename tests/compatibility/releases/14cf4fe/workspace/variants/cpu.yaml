extends: _base
env: {GREETING: hello}

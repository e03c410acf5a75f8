package:
  name: user
  version: "1.0"
build: {script: cp $PREFIX/base.txt $PREFIX/user.txt}
requirements: {host: [base], run: [base]}
test: {commands: [grep hello $PREFIX/user.txt]}
about: {home: 'https://example.org', license: MIT, summary: An example}

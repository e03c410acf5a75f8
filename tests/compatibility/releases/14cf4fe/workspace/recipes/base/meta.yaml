package:
  name: base
  version: "{{ base_version }}"
build: {noarch: generic, string: any, script: echo $GREETING > $PREFIX/base.txt}
requirements: {host: [data], run: [data]}
test: {commands: [grep hello $PREFIX/base.txt]}
about: {home: 'https://example.org', license: MIT, summary: An example}

package:
  name: blasdot
  version: "1.0.0"

build:
  number: 0
  string: {{ variant_name | replace("-", "_") }}_h1234567_{{ PKG_BUILDNUM }}
  script: mkdir -p $PREFIX/share && echo made > $PREFIX/share/blasdot.txt

requirements:
  host:
    - liba 1.0

test:
  commands:
    - test -s $PREFIX/share/blasdot.txt

about:
  home: https://example.org
  summary: A miniature for the examples
  license: Zlib

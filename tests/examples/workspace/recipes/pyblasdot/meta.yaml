package:
  name: pyblasdot
  version: "1.0.0"

build:
  number: 0
  string: {{ variant_name | replace("-", "_") }}_py312h1234567_{{ PKG_BUILDNUM }}
  script: mkdir -p $PREFIX/share && echo made > $PREFIX/share/pyblasdot.txt

requirements:
  run:
    - blasdot

test:
  commands:
    - test -s $PREFIX/share/pyblasdot.txt

about:
  home: https://example.org
  summary: A miniature for the examples
  license: Zlib

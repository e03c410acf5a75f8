package:
  name: libdot
  version: "1.0.0"

build:
  number: 0
  string: {{ variant_name | replace("-", "_") }}_{{ PKG_BUILDNUM }}
  script: mkdir -p $PREFIX/share && echo made > $PREFIX/share/libdot.txt

test:
  commands:
    - test -s $PREFIX/share/libdot.txt

about:
  home: https://example.org
  summary: A miniature for the examples
  license: Zlib

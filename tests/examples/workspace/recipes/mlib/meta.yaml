package:
  name: mlib
  version: "1.0.0"

source:
  git_url: ../../../mlib

build:
  number: 0
  string: {{ variant_name | replace("-", "_") }}_{{ PKG_BUILDNUM }}
  script: mkdir -p $PREFIX/share && cp content.txt $PREFIX/share/mlib.txt

test:
  commands:
    - test -s $PREFIX/share/mlib.txt

about:
  home: https://example.org
  summary: A miniature for the examples
  license: Zlib

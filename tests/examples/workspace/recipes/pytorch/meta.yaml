package:
  name: pytorch
  version: "1.0.0"

source:
  git_url: ../../../pytorch

build:
  number: 0
  string: {{ variant_name | replace("-", "_") }}_{{ PKG_BUILDNUM }}
  script: mkdir -p $PREFIX/share && cp content.txt $PREFIX/share/pytorch.txt

test:
  commands:
    - test -s $PREFIX/share/pytorch.txt

about:
  home: https://example.org
  summary: A miniature for the examples
  license: Zlib

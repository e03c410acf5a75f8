package:
  name: torchvision
  version: "1.0.0"

source:
  git_url: ../../../torchvision

build:
  number: 0
  string: {{ variant_name | replace("-", "_") }}_{{ PKG_BUILDNUM }}
  script: mkdir -p $PREFIX/share && cp content.txt $PREFIX/share/torchvision.txt

test:
  commands:
    - test -s $PREFIX/share/torchvision.txt

about:
  home: https://example.org
  summary: A miniature for the examples
  license: Zlib

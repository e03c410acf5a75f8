package:
  name: libtorch
  version: "1.0.0"

build:
  number: 0
  string: "{{ 'cuda12.8' if variant_name == 'cu128' else 'cpu' }}_{{ PKG_BUILDNUM }}"
  script: mkdir -p $PREFIX/share && echo made > $PREFIX/share/libtorch.txt

requirements:
  run:
    - liba

test:
  commands:
    - test -s $PREFIX/share/libtorch.txt

about:
  home: https://example.org
  summary: A miniature for the examples
  license: Zlib

package:
  name: tool
  version: "1.0.0"

source:
  - git_url: ../../../tool
  - git_url: ../../../tool
    folder: plugins

build:
  number: 0
  string: {{ variant_name | replace("-", "_") }}_{{ PKG_BUILDNUM }}
  script: mkdir -p $PREFIX/share && cp plugins/content.txt $PREFIX/share/tool.txt

test:
  commands:
    - test -s $PREFIX/share/tool.txt

about:
  home: https://example.org
  summary: A miniature for the examples
  license: Zlib

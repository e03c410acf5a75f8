package:
  name: hello
  version: "0.1.0"

source:
  path: src

build:
  number: 0
  noarch: python
  script: python -c "import shutil, sysconfig; shutil.copy('hello.py', sysconfig.get_path('purelib'))"

requirements:
  host:
    - python >=3.9
  run:
    - python >=3.9

test:
  imports:
    - hello
  commands:
    - python -c "import hello; assert hello.greet('conda') == 'Hello, conda!'"

about:
  summary: A first package
  license: MIT

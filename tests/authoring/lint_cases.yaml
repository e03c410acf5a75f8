# For each rule, recipes made from `sound` by replacing text. `fails` trips the rule on the line that holds
# `at`; `passes` is the nearest thing that must not. `fixed: true` says that --fix mends it.
# `config` is a conda_build_config.yaml for both.
sound: |
  package:
    name: NAME
    version: "1.0"

  build:
    number: 0

  requirements:
    run:
      - zlib

  test:
    commands:
      - exit 0

  about:
    home: https://example.org
    license: Zlib
    summary: A case

  extra:
    recipe-maintainers:
      - conda-forge/core

cases:
  - rule: build-tool-in-run
    fails: {"- zlib": "- ninja  # [win]"}
    at: ninja
    passes: {"  run:\n    - zlib": "  build:\n    - ninja"}
  - rule: unbounded-pin
    fails: {zlib: mkl >=2020}
    at: mkl
    passes: {"  run:": "  host:\n    - tbb\n  run:", zlib: "mkl >=2020,<2023\n    - {{ pin_compatible('tbb') }}"}
  - rule: forbidden-package
    fails: {zlib: cudatoolkit 11.6.*}
    at: cudatoolkit
    passes: {zlib: "cudatoolkit 11.6.*  # [variant_name != 'cpu']"}
  - rule: missing-hash
    fails: {"build:": "source:\n  url: https://example.org/a.tgz\n  md5: 0123456789abcdef0123456789abcdef  # [linux]\n\nbuild:"}
    at: "url:"
    passes: {"build:": "source:\n  url: https://example.org/a.tgz\n  md5: 0123456789abcdef0123456789abcdef\n\nbuild:"}
  - rule: missing-license
    fails: {Zlib: unknown}
    at: "license:"
    passes: {Zlib: LicenseRef-Proprietary}
  - rule: missing-test
    fails: {"commands:\n    - exit 0": "requires:\n    - pytest"}
    at: "test:"
    passes: {"commands:\n    - exit 0": "imports:\n    - json"}
  - rule: output-owned
    fails: {NAME: neighbour}
    at: "name:"
    passes: {zlib: neighbour}
  - rule: never-built
    fails: {"number: 0": "number: 0\n  skip: true"}
    at: "skip:"
    passes: {"number: 0": "number: 0\n  skip: true  # [not win]"}
  - rule: same-build-number
    fails: {zlib: bzip2}
    at: "number:"
    fixed: true
    passes: {"- zlib": "- zlib  # only a comment", A case: Another summary}
  - rule: unknown-selector
    fails: {"- zlib": "- zlib  # [linx]"}
    at: linx
    passes: {"- zlib": "- zlib  # [linux]"}
  - rule: unknown-key
    fails: {"about:": "tset:\n  imports:\n    - json\n\nabout:"}
    at: "tset:"
    passes: {"extra:": "extra:\n  tset: anything goes here"}
  - rule: flow-list
    fails: {"run:\n    - zlib": "run: [zlib]"}
    at: "run:"
    fixed: true
    passes: {"- zlib": "- zlib  # [win]"}
  - rule: version-as-float
    fails: {"package:": "{% set version = 2022.10 %}\npackage:", '"1.0"': "{{ version }}"}
    at: "2022.10"
    passes: {"package:": "{% set version = \"2022.10\" %}\npackage:", '"1.0"': "{{ version }}"}
  - rule: unset-variable
    fails: {zlib: "zlib {{ environ.get('ZLIB_VERSION') }}"}
    at: ZLIB_VERSION
    passes: {zlib: "zlib {{ environ.get('ZLIB_VERSION', '1.3') }}"}
  - rule: same-filename
    fails: {"number: 0": "number: 0\n  string: plain", zlib: "zlib {{ level }}"}
    at: "string:"
    passes: {zlib: "zlib {{ level }}"}
  - rule: render-error
    fails: {zlib: "{{ zlib( }}"}
    at: "zlib("
    passes: {zlib: "{{ 'zlib' }}"}
  - rule: secret-in-script-env
    fails: {"number: 0": "number: 0\n  script_env:\n    - DEPLOY_TOKEN"}
    at: DEPLOY_TOKEN
    passes: {"number: 0": "number: 0\n  script_env:\n    - DEPLOY_STAGE"}
  - rule: smithy-maintainers
    fails: {"recipe-maintainers:": "others:"}
    at: "extra:"
  - rule: smithy-home
    fails: {"home:": "dev_url:"}
    at: "about:"
  - rule: smithy-summary
    fails: {"summary:": "description:"}
    at: "about:"
  - rule: smithy-license
    fails: {Zlib: MIT}
    at: "license:"
    passes: {Zlib: "MIT\n  license_file: LICENSE"}
  - rule: smithy-order
    fails: {"build:\n  number: 0\n\n": "", "test:": "build:\n  number: 0\n\ntest:"}
    at: "package:"
  - rule: smithy-stdlib
    fails: {"  run:": "  build:\n    - {{ compiler('c') }}\n  run:"}
    at: "  build:"
    passes: {"  run:": "  build:\n    - {{ compiler('c') }}\n    - {{ stdlib('c') }}\n  run:"}
  - rule: smithy-number
    fails: {"number: 0": "noarch: generic"}
    at: "build:"
    fixed: true
  - rule: smithy-selector
    fails: {"- zlib": "- zlib #[linux]"}
    at: zlib
    fixed: true
  - rule: smithy-jinja
    fails: {"package:": "{%set name='zlib'%}\npackage:", "- zlib": "- {{name}}"}
    at: "{%set"
    fixed: true
  - rule: smithy-final-newline
    fails: {"core\n": "core"}
    at: core
    fixed: true
  - rule: smithy-noarch
    fails: {"number: 0": "number: 0\n  noarch: generic", "- zlib": "- zlib  # [win]"}
    at: "noarch:"
  - rule: smithy-requirements
    fails: {zlib: zlib>=1.2}
    at: zlib>=1.2
  - rule: smithy
    fails: {"  run:": "  build:\n    - toolchain\n  run:"}
    at: "package:"
  - rule: unset-selector
    fails: {"- zlib": "- zlib  # [cuda_compiler_version != 'None']"}
    at: zlib
    passes: {"- zlib": "- zlib  # [mkl != 'None']"}
  - rule: escaped-pin
    fails: {"  run:\n    - zlib": "  host:\n    - mkl >=2023"}
    at: mkl
    passes: {"  run:\n    - zlib": "  host:\n    - mkl"}
  - rule: overridden-pin
    config: "mkl:\n  - 2021\n"
    fails: {"  run:\n    - zlib": "  host:\n    - mkl"}
    at: "package:"
    passes: {"  run:\n    - zlib": "  host:\n    - mkl", "extra:": "extra:\n  recipes:\n    lint:\n      allow: overridden-pin"}
  - rule: unknown-allowance
    fails: {"extra:": "extra:\n  recipes:\n    lint:\n      allow: missing-tset"}
    at: missing-tset
    passes: {"extra:": "extra:\n  recipes:\n    lint:\n      allow: missing-test"}

package:
  name: cpuonly
  version: "2.0"

build:
  number: 0
  noarch: generic

requirements:
  run:
    - pytorch-mutex 1.0 cpu

test:
  commands:
    - ls "$PREFIX"/conda-meta/pytorch-mutex-*-cpu.json    # [unix]
    - dir "%PREFIX%\conda-meta\pytorch-mutex-*-cpu.json"  # [win]

about:
  license: BSD-3-Clause
  summary: Install this beside pytorch to get the CPU builds

extra:
  recipes:
    explicit: true
    lint:
      allow: smithy-license  # it holds no file to license
    nightly: false
    variants:
      - cpu*

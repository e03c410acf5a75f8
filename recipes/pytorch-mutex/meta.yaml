package:
  name: pytorch-mutex
  version: "1.0"

build:
  number: 0
  string: {{ accelerator }}
  noarch: generic
  # Weighed down, so that the solver prefers CUDA unless `cpuonly` or a build string says otherwise.
  track_features:                # [accelerator != "cuda"]
    - pytorch-{{ accelerator }}  # [accelerator != "cuda"]

test:
  commands:
    - ls "$PREFIX"/conda-meta/pytorch-mutex-*-{{ accelerator }}.json    # [unix]
    - dir "%PREFIX%\conda-meta\pytorch-mutex-*-{{ accelerator }}.json"  # [win]

about:
  license: BSD-3-Clause
  summary: Keeps all the PyTorch packages of an environment on one accelerator

extra:
  recipes:
    explicit: true
    lint:
      allow: smithy-license  # it holds no file to license
    nightly: false

package:
  name: torchdata
  version: "{{ torchdata_version }}"

source:
  git_url: https://github.com/pytorch/data.git
  git_rev: v{{ torchdata_version }}
  git_depth: 1

build:
  number: 0
  string: py{{ CONDA_PY }}_{{ variant_name.replace("-", "_") }}_{{ PKG_BUILDNUM }}
  script_env:
    - BUILD_VERSION={{ PKG_VERSION }}
    # Its one compiled part, a client for S3. Without it, fsspec reads buckets.
    - BUILD_S3=0
  script: {{ PYTHON }} -m pip install . --no-deps --no-build-isolation -v

requirements:
  host:
    - python
    - pip
    - setuptools
    - wheel <0.46
    # setup.py writes type stubs from PyTorch's own data pipes.
    - pytorch {{ pytorch_version }}.* *{{ accelerator }}*
    - requests
  run:
    - python
    - pytorch {{ pytorch_version }}.* *{{ accelerator }}*
    - portalocker >=2,<4
    - requests >=2,<3
    - urllib3 >=1.25,<3

test:
  files:
    - check.py
  commands:
    - python check.py

about:
  home: https://github.com/pytorch/data
  license: BSD-3-Clause
  license_file: LICENSE
  summary: Building blocks for PyTorch's data loading

extra:
  recipes:
    explicit: true

package:
  name: torchtext
  version: "{{ torchtext_version }}"

source:
  git_url: https://github.com/pytorch/text.git
  git_rev: v{{ torchtext_version }}
  git_depth: 1

build:
  number: 0
  string: py{{ CONDA_PY }}_{{ variant_name.replace("-", "_") }}_{{ PKG_BUILDNUM }}
  script_env:
    - BUILD_VERSION={{ PKG_VERSION }}
  # RE2, SentencePiece, utf8proc and double-conversion are submodules, linked statically.
  script: {{ PYTHON }} -m pip install . --no-deps --no-build-isolation -v

requirements:
  build:
    - {{ compiler("c") }}
    - {{ compiler("cxx") }}
    - {{ stdlib("c") }}
    - cmake
    - make  # [unix]
    - ninja
  host:
    - python
    - pip
    - setuptools
    - wheel <0.46
    - pytorch {{ pytorch_version }}.* *{{ accelerator }}*
    - numpy
  run:
    - python
    - pytorch {{ pytorch_version }}.* *{{ accelerator }}*
    - requests >=2,<3
    - torchdata {{ torchdata_version }}.*
    - tqdm >=4,<5

test:
  files:
    - check.py
  commands:
    - python check.py

about:
  home: https://pytorch.org/text
  license: BSD-3-Clause
  license_file: LICENSE
  summary: Tokenizers, vocabularies and text datasets for PyTorch

extra:
  recipes:
    explicit: true

package:
  name: torchaudio
  version: "{{ torchaudio_version }}"

source:
  git_url: https://github.com/pytorch/audio.git
  git_rev: v{{ torchaudio_version }}
  git_depth: 1

build:
  number: 0
  string: py{{ CONDA_PY }}_{{ variant_name.replace("-", "_") }}_{{ PKG_BUILDNUM }}
  # PyTorch's CMake files ask for it, but nothing here calls it.
  ignore_run_exports_from:                        # [nvcc_from == "conda"]
    - cuda-nvtx-dev                               # [nvcc_from == "conda"]

requirements:
  build:
    - {{ compiler("c") }}
    - {{ compiler("cxx") }}
    - {{ stdlib("c") }}
    - cmake
    - ninja
    - cuda-nvcc {{ cuda_version }}.*              # [nvcc_from == "conda"]
    # Its header is sought only beside nvcc.
    - cuda-nvtx-dev                               # [nvcc_from == "conda"]
  host:
    - python
    - pip
    - setuptools
    - wheel <0.46
    - pytorch {{ pytorch_version }}.* *{{ accelerator }}*
    - cudatoolkit {{ cuda_version }}.*            # [nvcc_from == "machine"]
    - cuda-version {{ cuda_version }}.*           # [nvcc_from == "conda"]
    - cuda-libraries-dev                          # [nvcc_from == "conda"]
    - cuda-nvtx-dev                               # [nvcc_from == "conda"]
  run:
    - python
    - pytorch {{ pytorch_version }}.* *{{ accelerator }}*
{% if ".dev" in PKG_VERSION %}
    - {{ pin_compatible("pytorch", exact=True) }}  # PyTorch's C++ interface changes from night to night
{% endif %}
{# From 2.9, files are read and written by torchcodec, which users add if they want it. #}
{% if torchaudio_version.split(".")[:2] | map("int") | list < [2, 9] %}
    - pysoundfile >=0.10,<1
{% endif %}
    - _openmp_mutex >=4.5,<5                      # [linux]
    - cudatoolkit {{ cuda_version }}.*            # [nvcc_from == "machine"]
    - {{ pin_compatible("cuda-cudart", min_pin="x.x") }}  # [nvcc_from == "conda"]

test:
  files:
    - check.py
  commands:
    - python check.py cpu

about:
  home: https://pytorch.org/audio
  license: BSD-2-Clause
  license_file: LICENSE
  summary: Audio and signal processing for PyTorch

extra:
  recipes:
    explicit: true
    host_tools:
      - nvcc
      - hipcc
{% if accelerator != "cpu" %}
    gpu_tests:
      - python check.py cuda
{% endif %}

# For a CUDA version that the source channels have no MAGMA for. Its variant says:
#   pins: {magma_from: recipe, magma: 2.9.0}
{% set version = magma | default("2.9.0") %}
{# PyTorch's releases pin different MKLs. Those from 2022 to 2025 share their sonames, so one build serves them all. #}
{% set takes_newer_mkl = blas_impl == "mkl" and 2022 <= mkl.split(".")[0] | int < 2026 %}

package:
  name: magma
  version: "{{ version }}"

source:
  git_url: https://github.com/icl-utk-edu/magma.git
  git_rev: v{{ version }}
  git_depth: 1

build:
  number: 1
  string: cuda{{ cuda_version }}_{{ blas_impl }}_{{ PKG_BUILDNUM }}
  skip: true  # [magma_from != "recipe" or not linux]
  run_exports:
    - {{ pin_subpackage("magma", max_pin="x.x.x") }}
{% if takes_newer_mkl %}
  ignore_run_exports:
    - mkl
{% endif %}

requirements:
  build:
    - {{ compiler("c") }}
    - {{ compiler("cxx") }}
    - {{ stdlib("c") }}
    - cmake >=3.18,<4
    - make
    - ninja
    - perl
    - python
    - cuda-nvcc {{ cuda_version }}.*              # [nvcc_from == "conda"]
  host:
    - mkl                                         # [blas_impl == "mkl"]
    - mkl-devel {{ mkl }}.*                       # [blas_impl == "mkl"]
    - openblas                                    # [blas_impl == "openblas"]
    - cudatoolkit {{ cuda_version }}.*            # [nvcc_from == "machine"]
    - cuda-version {{ cuda_version }}.*           # [nvcc_from == "conda"]
    - cuda-cudart-dev                             # [nvcc_from == "conda"]
    - libcublas-dev                               # [nvcc_from == "conda"]
    - libcusparse-dev                             # [nvcc_from == "conda"]
  run:
{% if takes_newer_mkl %}
    - mkl >={{ mkl }},<2026
{% endif %}
    - {{ pin_compatible("libopenblas") }}         # [blas_impl == "openblas"]
    - cudatoolkit {{ cuda_version }}.*            # [nvcc_from == "machine"]

test:
  files:
    - check.py
  requires:
    - python
  commands:
    - python check.py {{ version }}

about:
  home: https://icl.utk.edu/magma/
  license: BSD-3-Clause
  license_file: COPYRIGHT
  summary: Dense linear algebra on GPUs

extra:
  recipes:
    explicit: true
    lint:
      allow: never-built  # the shipped variants all find MAGMA in a channel
    nightly: false
    variants:
      - cu*
    host_tools:
      - nvcc

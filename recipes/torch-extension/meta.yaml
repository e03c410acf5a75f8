# A template: copy this folder, and add your package's name to the rows of releases.yaml.
package:
  name: torch-extension
  version: "{{ torch_extension_version }}"

source:
  path: src

build:
  number: 0
  string: py{{ CONDA_PY }}_{{ variant_name.replace("-", "_") }}_{{ PKG_BUILDNUM }}

requirements:
  build:
    - {{ compiler("c") }}
    - {{ compiler("cxx") }}
    - {{ stdlib("c") }}
    - ninja
    - cuda-nvcc {{ cuda_version }}.*              # [nvcc_from == "conda"]
  host:
    - python
    - pip
    - setuptools
    - wheel <0.46
    - pytorch {{ pytorch_version }}.* *{{ accelerator }}*
    - cudatoolkit {{ cuda_version }}.*            # [nvcc_from == "machine"]
    - cuda-version {{ cuda_version }}.*           # [nvcc_from == "conda"]
    - cuda-libraries-dev                          # [nvcc_from == "conda"]
  run:
    - python
    - pytorch {{ pytorch_version }}.* *{{ accelerator }}*
{% if ".dev" in PKG_VERSION %}
    - {{ pin_compatible("pytorch", exact=True) }}  # PyTorch's C++ interface changes from night to night
{% endif %}
    - cudatoolkit {{ cuda_version }}.*            # [nvcc_from == "machine"]
    - {{ pin_compatible("cuda-cudart", min_pin="x.x") }}  # [nvcc_from == "conda"]

test:
  files:
    - check.py
  commands:
    - python check.py cpu

about:
  license: BSD-3-Clause
  summary: A small C++ and CUDA operator for PyTorch

extra:
  recipes:
    explicit: true
    lint:
      allow: smithy-license  # the source is the recipe's own and has no licence file
    host_tools:
      - nvcc
      - hipcc
{% if accelerator != "cpu" %}
    gpu_tests:
      - python check.py cuda
{% endif %}

package:
  name: torchvision
  version: "{{ torchvision_version }}"

source:
  git_url: https://github.com/pytorch/vision.git
  git_rev: v{{ torchvision_version }}
  git_depth: 1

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
    - packaging
    - pip
    - setuptools
    - wheel <0.46
    - pytorch {{ pytorch_version }}.* *{{ accelerator }}*
    - numpy
    - libjpeg-turbo
    - libpng
    - cudatoolkit {{ cuda_version }}.*            # [nvcc_from == "machine"]
    - cuda-version {{ cuda_version }}.*           # [nvcc_from == "conda"]
    - cuda-libraries-dev                          # [nvcc_from == "conda"]
  run:
    - python
    - pytorch {{ pytorch_version }}.* *{{ accelerator }}*
{% if ".dev" in PKG_VERSION %}
    - {{ pin_compatible("pytorch", exact=True) }}  # PyTorch's C++ interface changes from night to night
{% endif %}
    - pillow >=9,<13
    - requests >=2,<3
    - {{ pin_compatible("libnvjpeg", min_pin="x.x") }}    # [nvcc_from == "conda"]
    - cudatoolkit {{ cuda_version }}.*            # [nvcc_from == "machine"]
    - {{ pin_compatible("cuda-cudart", min_pin="x.x") }}  # [nvcc_from == "conda"]

test:
  files:
    - check.py
  commands:
    - python check.py cpu

about:
  home: https://pytorch.org/vision
  license: BSD-3-Clause
  license_file: LICENSE
  summary: Images, transforms and vision models for PyTorch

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
{% if accelerator == "cuda" %}
    audit:
      require_libraries:
        - libnvjpeg.so*
{% endif %}

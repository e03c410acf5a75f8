{# cu116 is spelt cuda11.6_cudnn8.3.2 in the build string, and cu116-mpi is cuda11.6_cudnn8.3.2_mpi. #}
{% if accelerator == "cuda" %}
{% set flavour = "cuda" ~ cuda_version ~ "_cudnn" ~ cudnn ~ variant_name.replace("cu" ~ cuda_version.replace(".", ""), "") %}
{% else %}
{% set flavour = accelerator ~ variant_name.replace(accelerator, "") %}
{% endif %}

package:
  name: pytorch
  version: "{{ pytorch_version }}"

source:
  git_url: https://github.com/pytorch/pytorch.git
  git_rev: v{{ pytorch_version }}
  git_depth: 1

build:
  number: 0
  string: py{{ PY_VER }}_{{ flavour.replace("-", "_") }}_{{ PKG_BUILDNUM }}
  ignore_run_exports_from:
    - openssl
  run_exports:
    # The C++ ABI may change with any release.
    - {{ pin_subpackage("pytorch", max_pin="x.x.x") }}
{% if variant_name.endswith(("-debug", "-minimal")) %}
  # Slow at run time: the solver takes it only when asked to, or when there is no other.
  track_features:
    - pytorch-unoptimised
{% endif %}

requirements:
  build:
    - {{ compiler("c") }}
    - {{ compiler("cxx") }}
    - {{ stdlib("c") }}
    - cmake
    - ninja
    - cuda-nvcc {{ cuda_version }}.*              # [nvcc_from == "conda"]
    - cross-python_{{ target_platform }}          # [unix and build_platform != target_platform]
    - libprotobuf                                 # [unix and build_platform != target_platform]
    - numpy                                       # [unix and build_platform != target_platform]
    - python                                      # [unix and build_platform != target_platform]
    - pyyaml                                      # [unix and build_platform != target_platform]
    - typing_extensions                           # [unix and build_platform != target_platform]
  host:
    - python
    - numpy
    - pip
    - pyyaml
    - setuptools
    - six
    - typing_extensions
    - wheel <0.46
    - eigen 3.4.*                                 # [unix]
    - libprotobuf                                 # [unix]
    - sleef                                       # [unix]
    - libuv                                       # [not linux]
    - llvm-openmp                                 # [osx]
    - openssl                                     # [linux]
    - mkl                                         # [blas_impl == "mkl"]
    - mkl-devel {{ mkl }}.*                       # [blas_impl == "mkl"]
    - openblas                                    # [blas_impl == "openblas"]
    - {{ mpi }}                                   # [mpi != "none"]
    - cudnn                                       # [accelerator == "cuda"]
    - nccl                                        # [accelerator == "cuda" and linux]
    - magma                                       # [magma_from != "none"]
    - cudatoolkit {{ cuda_version }}.*            # [nvcc_from == "machine"]
{% if nvcc_from == "conda" %}
    - cuda-version {{ cuda_version }}.*
    - cuda-cudart-dev
    - cuda-cupti-dev
    - cuda-driver-dev                             # [linux]
    - cuda-nvml-dev
    - cuda-nvrtc-dev
    - cuda-nvtx-dev
    - cuda-profiler-api
    - libcublas-dev
    - libcufft-dev
    - libcufile-dev                               # [linux]
    - libcurand-dev
    - libcusolver-dev
    - libcusparse-dev
{% endif %}
  run:
    - python
    - pytorch-mutex 1.0 {{ accelerator }}
    - typing_extensions >=4,<5
    - _openmp_mutex >=4.5,<5                                              # [linux]
    - {{ pin_compatible("mkl", min_pin="x.x", max_pin="x") }}             # [blas_impl == "mkl"]
    - {{ pin_compatible("libopenblas") }}                                 # [blas_impl == "openblas"]
    - {{ pin_compatible("cudatoolkit", min_pin="x.x", max_pin="x.x") }}   # [nvcc_from == "machine"]
    - {{ pin_compatible("cuda-version", min_pin="x.x", max_pin="x") }}    # [nvcc_from == "conda"]
{% if not pytorch_version.startswith("1.") %}
    - filelock >=3,<4
    - fsspec >=2023,<2030
    - jinja2 >=3,<4
    - networkx >=2.5,<4
    - sympy >=1.13.1,<2
{% endif %}
{% if pytorch_version.startswith(("1.", "2.0.", "2.1.")) %}
  run_constrained:
    - setuptools <70    # torch.utils.cpp_extension imports a module that 70 removed
{% endif %}

test:
  requires:
    - setuptools
  files:
    - check_build.py
    - train.py
  commands:
{% if accelerator == "cuda" %}
    - python check_build.py --version {{ PKG_VERSION }} --blas {{ blas_impl }} --cuda {{ cuda_version }} --cudnn {{ cudnn }}
{% else %}
    - python check_build.py --version {{ PKG_VERSION }} --blas {{ blas_impl }}
{% endif %}
    - python train.py cpu

about:
  home: https://pytorch.org
  license: BSD-3-Clause
  license_file:
    - LICENSE
    - NOTICE
    - third_party/LICENSES_BUNDLED.txt
  summary: Tensors and neural networks in Python

extra:
  recipes:
    explicit: true
    host_tools:
      - nvcc
      - hipcc
{% if accelerator != "cpu" %}
    gpu_tests:
      - python train.py cuda
{% endif %}
    audit:
      require_libraries:
        - libgomp.so*|libomp.so*|libiomp5.so*
        - libmagma.so*      # [magma_from != "none"]
      forbid_libraries:     # Gloo takes OpenSSL's headers, and loads the library only when asked for TLS
        - libssl.so*
        - libcrypto.so*
      forbid_packages:
        - cmake
        - ninja

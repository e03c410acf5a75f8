{# cu116 is spelt cuda11.6_cudnn8.3.2 in the build string, and cu116-mpi is cuda11.6_cudnn8.3.2_mpi. #}
{% if accelerator == "cuda" %}
{% set flavour = "cuda" ~ cuda_version ~ "_cudnn" ~ cudnn ~ variant_name.replace("cu" ~ cuda_version.replace(".", ""), "") %}
{% else %}
{% set flavour = accelerator ~ variant_name.replace(accelerator, "") %}
{% endif %}
{% set flavour = flavour.replace("-", "_") %}
{# 2.7.1 is 207. #}
{% set series = pytorch_version.split(".")[0] | int * 100 + pytorch_version.split(".")[1] | int %}

{# libtorch and the bindings are compiled in one folder, so they must see the same tools and libraries. #}
{% macro compilers() %}
        - {{ compiler("c") }}
        - {{ compiler("cxx") }}
        - {{ stdlib("c") }}
        - cuda-nvcc {{ cuda_version }}.*              # [nvcc_from == "conda"]
{% endmacro %}

{% macro build_tools() %}
        - cmake
        - ninja
        - cross-python_{{ target_platform }}          # [unix and build_platform != target_platform]
        - libprotobuf                                 # [unix and build_platform != target_platform]
        - numpy                                       # [unix and build_platform != target_platform]
        - pyyaml                                      # [unix and build_platform != target_platform]
        - typing_extensions                           # [unix and build_platform != target_platform]
{% endmacro %}

{% macro python_tools() %}
        - numpy
        - packaging
        - pip
        - pyyaml
        - requests
        - setuptools
        - six
        - typing_extensions
{% if series >= 214 %}
        - scikit-build-core >=1
{% elif series < 208 %}
        - wheel <0.46
{% endif %}
{% endmacro %}

{% macro libraries() %}
        - eigen 3.4.*                                 # [unix]
        - libprotobuf                                 # [unix]
{% if series >= 206 %}
        - libabseil                                   # [unix]
{% endif %}
        - sleef                                       # [unix]
        - libuv                                       # [not linux]
        - llvm-openmp                                 # [osx]
        - libblas * *{{ blas_impl }}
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
        - cuda-profiler-api
        - libcublas-dev
        - libcufft-dev
        - libcufile-dev                               # [linux]
        - libcurand-dev
        - libcusolver-dev
        - libcusparse-dev
{% endif %}
{% endmacro %}

{% macro run_libraries() %}
        - pytorch-mutex 1.0 {{ accelerator }}
        - _openmp_mutex >=4.5,<5                                              # [linux]
        - libblas * *{{ blas_impl }}
        - {{ pin_compatible("mkl", min_pin="x.x", max_pin="x") }}             # [blas_impl == "mkl"]
        - {{ pin_compatible("libopenblas") }}                                 # [blas_impl == "openblas"]
        - {{ pin_compatible("cudatoolkit", min_pin="x.x", max_pin="x.x") }}   # [nvcc_from == "machine"]
        - {{ pin_compatible("cuda-version", min_pin="x.x", max_pin="x") }}    # [nvcc_from == "conda"]
{% endmacro %}

package:
  name: pytorch-split
  version: "{{ pytorch_version }}"

source:
  git_url: https://github.com/pytorch/pytorch.git
  git_rev: v{{ pytorch_version }}
  git_depth: 1

build:
  number: 0

# build.sh runs once for all Pythons, because `python` has a version here and so is no axis of the job.
requirements:
  build:
{{ compilers() }}
{{ build_tools() }}
        - python {{ codegen_python }}.*               # [unix and build_platform != target_platform]
  host:
        - python {{ codegen_python }}.*
{{ python_tools() }}
{{ libraries() }}

outputs:
  - name: libtorch
    script: install-libtorch.sh     # [unix]
    script: install-libtorch.bat    # [win]
    build:
      string: {{ flavour }}_{{ PKG_BUILDNUM }}
      ignore_run_exports:             # [magma_from != "none"]
        - libmagma_sparse             # [magma_from != "none"]
      run_exports:
        # The C++ ABI may change with any release.
        - {{ pin_subpackage("libtorch", max_pin="x.x.x") }}
{% if variant_name.endswith(("-debug", "-minimal")) %}
      # Slow at run time: the solver takes it only when asked to, or when there is no other.
      track_features:
        - pytorch-unoptimised
{% endif %}
    requirements:
      build:
{{ compilers() }}
      host:
{{ libraries() }}
      run:
{{ run_libraries() }}
    test:
      requires:
        - {{ compiler("cxx") }}
        - {{ stdlib("c") }}
        - cmake
        - ninja
      files:
        - program/
      commands:
{% if accelerator == "cpu" %}
        - export CXXFLAGS="$CXXFLAGS -O0"   # [unix]
        - cmake -S program -B . -G Ninja
        - cmake --build .
        - ./fit_line                  # [unix]
        - fit_line                    # [win]
{% else %}
        # find_package(Torch) wants the GPU's compiler, which a machine that only runs tests may lack.
        - $CXX $CXXFLAGS -O0 -std=c++{{ 20 if series >= 212 else 17 }} -I"$PREFIX/include/torch/csrc/api/include" program/fit_line.cpp -o fit_line $LDFLAGS -Wl,--no-as-needed -ltorch -ltorch_cpu -lc10  # [linux]
        - ./fit_line                                        # [linux]
        - if not exist "%LIBRARY_BIN%\torch.dll" exit 1     # [win]
{% endif %}
    about:
      summary: PyTorch's C++ libraries and headers

  - name: pytorch
    script: build-bindings.sh       # [unix]
    script: build-bindings.bat      # [win]
    build:
      string: py{{ PY_VER }}_{{ flavour }}_{{ PKG_BUILDNUM }}
      ignore_run_exports:             # [magma_from != "none"]
        - libmagma_sparse             # [magma_from != "none"]
      run_exports:
        - {{ pin_subpackage("pytorch", max_pin="x.x.x") }}
        - {{ pin_subpackage("libtorch", max_pin="x.x.x") }}
{% if variant_name.endswith(("-debug", "-minimal")) %}
      track_features:
        - pytorch-unoptimised
{% endif %}
    requirements:
      build:
{{ compilers() }}
{{ build_tools() }}
        - python                                      # [unix and build_platform != target_platform]
      host:
        - {{ pin_subpackage("libtorch", exact=True) }}
        - python
{{ python_tools() }}
{{ libraries() }}
      run:
        - {{ pin_subpackage("libtorch", exact=True) }}
        - python
{{ run_libraries() }}
        - typing_extensions >={{ "4.10" if series >= 206 else "4" }},<5
        # torch.utils.cpp_extension imports it, and before 2.2 a module that 70 removed.
        - setuptools {{ "<70" if series < 202 else ">=70,<82" if series < 213 else ">=77" }}
{% if series >= 200 %}
        - filelock >=3,<4
        - fsspec >=2023,<2030
        - jinja2 >=3,<4
        - networkx >=2.5,<4
        - sympy >=1.13.3,<2
{% endif %}
{% if nvcc_from == "conda" and triton_version != "none" %}
{# torch.compile needs it. From 3.4, conda-forge builds it only for CUDA 12.9 and 13.0. #}
{% if series >= 208 and cuda_version not in ("12.9", "13.0") %}
      run_constrained:
{% endif %}
        - triton {{ triton_version }}.*               # [linux]
{% endif %}
    test:
      imports:
        - torch
      files:
        - check_build.py
        - train.py
      commands:
{% if accelerator == "cuda" %}
        - python check_build.py --version {{ PKG_VERSION }} --blas {{ blas_impl }} --cuda {{ cuda_version }} --cudnn {{ cudnn }} {{ "--magma" if magma_from != "none" else "" }}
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
  summary: Tensors and neural networks in Python

extra:
  recipes:
    explicit: true
    host_tools:
      - nvcc
      - hipcc
{% if accelerator != "cpu" %}
    gpu_tests:
      pytorch:
        - python train.py cuda
{% endif %}
    audit:
      forbid_packages:
        - cmake
        - ninja
      allow:
        unused-requirement: libblas   # it keeps NumPy on the same BLAS
      packages:
        pytorch:
          allow:
            unused-requirement: "*"   # the bindings are configured with all of libtorch's libraries
        libtorch:
          require_libraries:
            - libgomp.so*|libomp.so*|libiomp5.so*
            - libmagma.so*      # [magma_from != "none"]

# Versions that are released together. A job gets the newest row that supports its variant, or `--release`.
# A nightly gets `main`. codegen_python generates libtorch's sources, and may be any of the row's Pythons.
format: 1
families:
  pytorch:
    "1.11.0":
      versions:
        {pytorch: 1.11.0, torchvision: 0.12.0, torchaudio: 0.11.0, torchtext: 0.12.0, torchdata: 0.3.0,
         torch-extension: 0.1.0}
      variants: [cpu, cu102*, cu113*]
      python: ["3.8", "3.9", "3.10"]
      # With protobuf 3.20, a build with assertions on needs a symbol that the library lacks.
      pins: &old {codegen_python: "3.10", cmake: "3.24", libprotobuf: "3.21", numpy: "1.23", setuptools: "65",
                  sleef: 3.5.1, mkl: "2022.2"}
    "1.12.1":
      versions:
        {pytorch: 1.12.1, torchvision: 0.13.1, torchaudio: 0.12.1, torchtext: 0.13.1, torchdata: 0.4.1,
         torch-extension: 0.1.0}
      variants: [cpu, cu102*, cu113*, cu116*]
      python: ["3.8", "3.9", "3.10"]
      pins: *old
    "1.13.1":
      versions:
        {pytorch: 1.13.1, torchvision: 0.14.1, torchaudio: 0.13.1, torchtext: 0.14.1, torchdata: 0.5.1,
         torch-extension: 0.1.0}
      variants: [cpu*, cu116*, cu117*, cu118*]
      python: ["3.8", "3.9", "3.10"]
      pins: *old
    "2.0.1":
      versions:
        {pytorch: 2.0.1, torchvision: 0.15.2, torchaudio: 2.0.2, torchtext: 0.15.2, torchdata: 0.6.1,
         torch-extension: 0.1.0}
      variants: [cpu, cpu-debug, cpu-openblas, cu117*, cu118*]
      python: ["3.8", "3.9", "3.10", "3.11"]
      pins: *old
    "2.1.2":
      versions:
        {pytorch: 2.1.2, torchvision: 0.16.2, torchaudio: 2.1.2, torchtext: 0.16.2, torchdata: 0.7.1,
         torch-extension: 0.1.0}
      variants: [cpu, cpu-debug, cpu-openblas, cu118*]
      python: ["3.8", "3.9", "3.10", "3.11"]
      pins: *old
    "2.6.0":
      versions: {pytorch: 2.6.0, torchvision: 0.21.0, torchaudio: 2.6.0, torchdata: 0.11.0, torch-extension: 0.1.0}
      variants: [cpu, cpu-debug, cpu-openblas, cu118*, cu126*]
      python: ["3.10", "3.11", "3.12", "3.13"]
      pins: {codegen_python: "3.12", cmake: "3.31", libprotobuf: "5.29", numpy: "2", setuptools: "75",
             sleef: "3.8", triton_version: "3.2", mkl: "2022.2"}
    "2.7.1":
      versions: {pytorch: 2.7.1, torchvision: 0.22.1, torchaudio: 2.7.1, torch-extension: 0.1.0}
      variants: [cpu, cpu-debug, cpu-openblas, cu118*, cu126*, cu128*, rocm*]
      python: ["3.10", "3.11", "3.12", "3.13"]
      pins: {codegen_python: "3.12", cmake: "3.31", libprotobuf: "6.31", numpy: "2", setuptools: "75",
             sleef: "3.8", triton_version: "3.3", mkl: "2022.2"}
    "2.8.0":
      versions: {pytorch: 2.8.0, torchvision: 0.23.0, torchaudio: 2.8.0, torch-extension: 0.1.0}
      variants: [cpu, cpu-debug, cpu-openblas, cu126*, cu128*]
      python: ["3.10", "3.11", "3.12", "3.13"]
      pins: {codegen_python: "3.12", cmake: "3.31", libprotobuf: "6.31", numpy: "2", setuptools: "79",
             sleef: "3.9", triton_version: "3.4", mkl: "2022.2"}
    # Before 2.9, an MKL newer than 2023 breaks the backward pass of FFTs.
    "2.9.1":
      versions: {pytorch: 2.9.1, torchvision: 0.24.1, torchaudio: 2.9.1, torch-extension: 0.1.0}
      variants: [cpu, cpu-debug, cpu-openblas, cu126*, cu128*, cu130*]
      python: ["3.10", "3.11", "3.12", "3.13", "3.14"]
      pins: {codegen_python: "3.12", cmake: "3.31", libprotobuf: "6.33", numpy: "2", setuptools: "79",
             sleef: "3.9", triton_version: "3.5", mkl: "2025.3"}
    "2.10.0":
      versions: {pytorch: 2.10.0, torchvision: 0.25.0, torchaudio: 2.10.0, torch-extension: 0.1.0}
      variants: [cpu, cpu-debug, cpu-openblas, cu126*, cu128*, cu130*]
      python: ["3.10", "3.11", "3.12", "3.13", "3.14"]
      pins: {codegen_python: "3.12", cmake: "3.31", libprotobuf: "6.33", numpy: "2", setuptools: "79",
             sleef: "3.9", triton_version: "3.6", mkl: "2025.3"}
    "2.11.0":
      versions: {pytorch: 2.11.0, torchvision: 0.26.0, torchaudio: 2.11.0, torch-extension: 0.1.0}
      variants: [cpu, cpu-debug, cpu-openblas, cu126*, cu128*, cu130*]
      python: ["3.10", "3.11", "3.12", "3.13", "3.14"]
      pins: {codegen_python: "3.12", cmake: "3.31", libprotobuf: "7.35", numpy: "2", setuptools: "79",
             sleef: "3.9", triton_version: "3.6", mkl: "2025.3"}
    "2.12.1":
      versions: {pytorch: 2.12.1, torchvision: 0.27.1, torch-extension: 0.1.0}
      variants: [cpu, cpu-debug, cpu-openblas, cu126*, cu130*, cu132*]
      python: ["3.10", "3.11", "3.12", "3.13", "3.14"]
      pins: {codegen_python: "3.12", cmake: "3.31", libprotobuf: "7.35", numpy: "2", setuptools: "79",
             sleef: "3.9", triton_version: "3.7", mkl: "2025.3"}
    "2.13.0":
      versions: {pytorch: 2.13.0, torchvision: 0.28.0, torch-extension: 0.1.0}
      variants: [cpu, cpu-debug, cpu-openblas, cu126*, cu130*, cu132*]
      python: ["3.10", "3.11", "3.12", "3.13", "3.14"]
      pins: {codegen_python: "3.12", cmake: "3.31", libprotobuf: "7.35", numpy: "2", setuptools: "79",
             sleef: "3.9", triton_version: "3.7", mkl: "2025.3"}
    "2.14.1":
      versions: {pytorch: 2.14.1, torchvision: 0.29.1, torch-extension: 0.1.0}
      variants: [cpu, cpu-debug, cpu-openblas, cu126*, cu130*, cu132*]
      python: ["3.10", "3.11", "3.12", "3.13", "3.14"]
      pins: {codegen_python: "3.12", cmake: "3.31", libprotobuf: "7.35", numpy: "2", setuptools: "79",
             sleef: "3.9", triton_version: "3.8", mkl: "2025.3"}
    main:
      branches: {pytorch: main, torchvision: main, torchaudio: main}
      versions: {torch-extension: 0.1.0}
      variants: [cpu, cpu-debug, cpu-openblas, cu126*, cu130*, cu132*]
      python: ["3.11", "3.12", "3.13", "3.14"]
      pins: {codegen_python: "3.12", cmake: "3.31", libprotobuf: "7.35", numpy: "2", setuptools: "79",
             sleef: "3.9", triton_version: none, mkl: "2025.3"}

# Versions that are released together. A job gets the newest row that supports its variant, or `--release`.
format: 1
families:
  pytorch:
    "1.11.0":
      versions: {pytorch: 1.11.0, torchvision: 0.12.0, torchaudio: 0.11.0, torch-extension: 0.1.0}
      variants: [cpu, cu102*, cu113*]
      python: ["3.8", "3.9", "3.10"]
      # With protobuf 3.20, a build with assertions on needs a symbol that the library lacks.
      pins: &old {cmake: "3.24", libprotobuf: "3.21", numpy: "1.23", setuptools: "65", sleef: 3.5.1}
    "1.12.1":
      versions: {pytorch: 1.12.1, torchvision: 0.13.1, torchaudio: 0.12.1, torch-extension: 0.1.0}
      variants: [cpu, cu102*, cu113*, cu116*]
      python: ["3.8", "3.9", "3.10"]
      pins: *old
    "1.13.1":
      versions: {pytorch: 1.13.1, torchvision: 0.14.1, torchaudio: 0.13.1, torch-extension: 0.1.0}
      variants: [cpu*, cu116*, cu117*, cu118*]
      python: ["3.8", "3.9", "3.10"]
      pins: *old
    "2.0.1":
      versions: {pytorch: 2.0.1, torchvision: 0.15.2, torchaudio: 2.0.2, torch-extension: 0.1.0}
      variants: [cpu, cpu-debug, cpu-openblas, cu117*, cu118*]
      python: ["3.8", "3.9", "3.10", "3.11"]
      pins: *old
    "2.1.2":
      versions: {pytorch: 2.1.2, torchvision: 0.16.2, torchaudio: 2.1.2, torch-extension: 0.1.0}
      variants: [cpu, cpu-debug, cpu-openblas, cu118*]
      python: ["3.8", "3.9", "3.10", "3.11"]
      pins: *old
    "2.6.0":
      versions: {pytorch: 2.6.0, torchvision: 0.21.0, torchaudio: 2.6.0, torch-extension: 0.1.0}
      variants: [cpu, cpu-debug, cpu-openblas, cu118*]
      python: ["3.10", "3.11", "3.12", "3.13"]
      pins: &new {cmake: "3.31", libprotobuf: "3.21", numpy: "2", setuptools: "75", sleef: "3.8"}
    "2.7.1":
      versions: {pytorch: 2.7.1, torchvision: 0.22.1, torchaudio: 2.7.1, torch-extension: 0.1.0}
      variants: [cpu, cpu-debug, cpu-openblas, cu118*, cu128*, rocm*]
      python: ["3.10", "3.11", "3.12", "3.13"]
      pins: *new

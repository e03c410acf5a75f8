# Release 20260102, for cpu/linux-64.
name: "cpu-20260102"
channels:
  - "https://example.org/nightly"
  - "https://example.org/vendor"
  - "nodefaults"
dependencies:
  - "user=1.0.dev20260102=0"
  - "base=1.0.dev20260102=any"

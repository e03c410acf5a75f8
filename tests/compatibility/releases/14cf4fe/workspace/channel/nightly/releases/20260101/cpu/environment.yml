# Release 20260101, for cpu/linux-64.
name: "cpu-20260101"
channels:
  - "https://example.org/nightly"
  - "https://example.org/vendor"
  - "nodefaults"
dependencies:
  - "user=1.0.dev20260101=0"
  - "base=1.0.dev20260101=any"

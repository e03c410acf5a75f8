platforms: [linux-64]
pins:
  python: "3.12"

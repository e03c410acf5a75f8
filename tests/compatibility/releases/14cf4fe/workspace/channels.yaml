sources: [https://example.org/vendor]
ci:
  install: git+https://example.org/recipes.git@v1
targets:
  nightly: {type: directory, path: channel/nightly, public_url: "https://example.org/nightly"}
  stable: {type: directory, path: channel/stable, public_url: "https://example.org/stable"}
  scratch: {type: directory, path: channel/scratch}
  https://example.org/vendor: {type: directory, path: channel/vendor, public_url: "https://example.org/vendor"}

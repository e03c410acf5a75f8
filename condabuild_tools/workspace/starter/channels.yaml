# yaml-language-server: $schema=.schemas/channels.json
format: 1

# Where dependencies come from, in strict priority.
sources:
  - conda-forge

# Where `--publish NAME` puts packages.
targets:
  local: {type: directory, path: channel}

sources:
  - conda-forge
targets:
  local: {type: directory, path: channel}

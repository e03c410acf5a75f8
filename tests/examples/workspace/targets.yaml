targets:
  local: {type: directory, path: channel}
  ours: {type: directory, path: channels/ours}
  nightly: {type: directory, path: channels/nightly}
  test: {type: directory, path: channels/test}
  testing: {type: directory, path: channels/testing}
  stable: {type: directory, path: channels/stable}

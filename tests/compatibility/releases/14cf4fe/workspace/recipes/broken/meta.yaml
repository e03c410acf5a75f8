package:
  name: broken
  version: "1.0"
build: {script: exit 1}
extra:
  recipes: {explicit: true}

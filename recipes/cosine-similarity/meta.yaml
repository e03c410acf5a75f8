# Pure Python on pyblasdot. It is noarch, so one package serves every variant, Python and platform.
package:
  name: cosine-similarity
  version: "1.0.0"

source:
  path: src

build:
  number: 0
  noarch: python
  script: python -m pip install . --no-deps --no-build-isolation
  entry_points:
    - cosine-similarity = cosine_similarity:main

requirements:
  host:
    - python >=3.9
    - pip
    - flit-core
  run:
    - python >=3.9
    - pyblasdot >=1.0,<2

test:
  imports:
    - cosine_similarity
  commands:
    - test "$(cosine-similarity 3,4 4,3)" = 0.96

about:
  summary: The cosine of the angle between two vectors
  license: MIT

extra:
  recipes:
    variants:
      - cpu*
      - cu10*
      - cu11*
    lint:
      allow: smithy-license  # the source is the recipe's own and has no licence file

# Written by `recipes`. Move it with `recipes lock --update`.
format: 1
job: "base/cpu/noarch"
solved: 2026-12-26T09:15:03Z
environments:
  - role: host
    subdir: linux-64
    specs: ["data"]
    requests: ["99dc819c3d"]
    packages:
      - "https://example.org/vendor/noarch/data-1.0-0.conda 807a08fe49012e3ffc17ab95ec62298fe5da3f026ed4c1f06a9c6975b9df78f8"
  - role: run
    subdir: linux-64
    specs: ["base 1.0 any"]
    requests: ["eb7d24651f"]
    packages:
      - (workspace)/noarch/base-1.0-any.conda
      - "https://example.org/vendor/noarch/data-1.0-0.conda 807a08fe49012e3ffc17ab95ec62298fe5da3f026ed4c1f06a9c6975b9df78f8"
  - role: test
    subdir: linux-64
    specs: ["base 1.0 any"]
    requests: ["ef37fe2a9a"]
    packages:
      - (workspace)/noarch/base-1.0-any.conda
      - "https://example.org/vendor/noarch/data-1.0-0.conda 807a08fe49012e3ffc17ab95ec62298fe5da3f026ed4c1f06a9c6975b9df78f8"

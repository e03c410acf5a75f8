# Written by `recipes`. Move it with `recipes lock --update`.
format: 1
job: "user/cpu/linux-64"
solved: 2026-12-26T09:15:03Z
environments:
  - role: host
    subdir: linux-64
    specs: ["base"]
    requests: ["a99a04aa79"]
    packages:
      - (workspace)/noarch/base-1.0-any.conda
      - "https://example.org/vendor/noarch/data-1.0-0.conda 807a08fe49012e3ffc17ab95ec62298fe5da3f026ed4c1f06a9c6975b9df78f8"
  - role: run
    subdir: linux-64
    specs: ["user 1.0 0"]
    requests: ["69b5eabded"]
    packages:
      - (workspace)/noarch/base-1.0-any.conda
      - "https://example.org/vendor/noarch/data-1.0-0.conda 807a08fe49012e3ffc17ab95ec62298fe5da3f026ed4c1f06a9c6975b9df78f8"
      - (workspace)/linux-64/user-1.0-0.conda
  - role: test
    subdir: linux-64
    specs: ["user 1.0 0"]
    requests: ["594266b548"]
    packages:
      - (workspace)/noarch/base-1.0-any.conda
      - "https://example.org/vendor/noarch/data-1.0-0.conda 807a08fe49012e3ffc17ab95ec62298fe5da3f026ed4c1f06a9c6975b9df78f8"
      - (workspace)/linux-64/user-1.0-0.conda

# `faulty` trips the audit's rules, `sound` is what it should have been, and the rest are there to be linked.
package:
  name: faults
  version: "1.0"

requirements:
  build:
    - {{ compiler('c') }}
    - {{ compiler('cxx') }}
    - {{ stdlib('c') }}
    - patchelf

outputs:
  - name: base
    files:
      - lib/libbase.so
  - name: middle
    files:
      - lib/libmiddle.so
    requirements:
      run:
        - base
  - name: sound
    files:
      - bin/sound
    requirements:
      run:
        - base
    test:
      commands:
        - sound
  - name: faulty
    files:
      - bin/by-path
      - bin/faulty
      - bin/foreign
      - bin/no-rpath
      - lib/libstrings.so
      - lib/vendored
      - share/where.txt
    build:
      binary_relocation: false
    requirements:
      run:
        - middle

extra:
  recipes:
    audit:
      cxx11_abi: true
      packages:
        faulty:
          require_libraries: libgomp.so*|libomp.so*
          forbid_libraries: libstdc++.so*
          forbid_packages: base
          max_glibc: "2.3"
          max_size: 1 kB

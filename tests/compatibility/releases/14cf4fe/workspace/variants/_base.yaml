pins: {cran_mirror: none}
constraints: [data 1.0]

description: CPU with MKL, unoptimised and without optional parts, for testing a change to a recipe
extends: [_cpu, _minimal]

families:
  base:
    '1': {versions: {base: '1.0'}, variants: [cpu]}

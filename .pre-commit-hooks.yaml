- id: recipes-lint
  name: Lint conda recipes
  entry: recipes lint
  language: python
  files: ^(recipes/|variants/|channels\.yaml$)
  require_serial: true

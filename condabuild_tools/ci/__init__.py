"""A Plan as GitHub Actions workflows, and the steps that their runners take."""

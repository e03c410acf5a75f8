"""The parts of `recipes import`: fetching a recipe, recording its origin, and following it."""

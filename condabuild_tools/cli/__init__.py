"""The `recipes` command: parse, call, print."""

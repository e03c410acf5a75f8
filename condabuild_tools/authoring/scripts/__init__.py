"""Scripts that run inside another tool's environment. Each takes a JSON request and an answer's path."""

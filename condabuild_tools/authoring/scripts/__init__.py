"""Scripts that run inside another tool's environment. Each takes the paths of a request and an answer."""

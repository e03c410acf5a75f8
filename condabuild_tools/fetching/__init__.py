"""Gets sources from upstream or from a mirror: archives by hash, and git repositories by commit."""

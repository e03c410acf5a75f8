"""One job: lock, cache key, build, audit, test, store."""

"""Reads from and writes to channels: one protocol, a file for each kind of target, and our own index."""

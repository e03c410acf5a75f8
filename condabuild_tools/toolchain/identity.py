"""What the render and build caches know of the code and the tools that made an entry."""

from condabuild_tools.toolchain.environments import Tool

#: Raise it when a change to our code makes the same inputs render differently or give other bytes: in the
#: driver, in staging, in an engine or in finishing. That discards every cached render and build, so leave
#: it alone for comments, messages and refactoring.
PIPELINE_VERSION = 8


def identity_of(tool: Tool, subdir: str) -> str:
    """Name a tool's locked packages on a platform: `conda-build 26.3.0 (1a2b3c4d)`."""
    return f"{tool.name} {tool.version(subdir) or 'unlocked'} ({tool.lock_hash(subdir)})"

"""What the workspace says today about a variant that a release record names."""

from condabuild_tools.workspace.workspace import Workspace


def is_optional(workspace: Workspace, variant: str) -> bool:
    return variant in workspace.variants and bool(workspace.variants[variant].inherited("optional"))


def is_retired(workspace: Workspace, variant: str) -> bool:
    """Say whether a variant is marked retired or was deleted. A workspace with no variants retires none."""
    if variant not in workspace.variants:
        return bool(workspace.variants)
    return workspace.variants[variant].own.retired

"""What CI builds: the same jobs for the generator, the planning runner and the gate."""

from condabuild_tools.planning.selection import Selection
from condabuild_tools.workspace.workspace import Workspace

#: For a variant that names no platform, whatever machine the workflows are generated on.
_USUAL_PLATFORM = "linux-64"


def ci_selection(workspace: Workspace) -> Selection:
    settings = workspace.channels.ci
    variants = Selection(variants=tuple(settings.variants)).chosen_variants(workspace)
    declared = {subdir for each in variants for subdir in each.inherited("platforms") or [_USUAL_PLATFORM]}
    selection = Selection(
        tuple(settings.recipes),
        tuple(settings.variants),
        platforms=tuple(settings.platforms or sorted(declared)),
    )
    selection.chosen_platforms()
    return selection


def as_arguments(selection: Selection) -> list[str]:
    return [
        *selection.recipes,
        *(word for pattern in selection.variants for word in ("--variant", pattern)),
        *(word for subdir in selection.platforms for word in ("--platform", subdir)),
    ]

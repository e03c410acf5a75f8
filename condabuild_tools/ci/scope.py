"""What CI builds: the same jobs for the generator and the planning runner."""

from condabuild_tools.ci.runners import USUAL_PLATFORM, build_platform
from condabuild_tools.core import platforms
from condabuild_tools.planning.selection import Selection
from condabuild_tools.workspace.workspace import Workspace


def ci_selection(workspace: Workspace) -> Selection:
    settings = workspace.channels.ci
    variants = Selection(variants=tuple(settings.variants)).chosen_variants(workspace)
    declared = {subdir for each in variants for subdir in each.inherited("platforms") or [USUAL_PLATFORM]}
    selection = Selection(
        tuple(settings.recipes),
        tuple(settings.variants),
        platforms=tuple(settings.platforms or sorted(declared)),
        machines=(USUAL_PLATFORM,),
        build_platforms={
            (variant.name, subdir): build_platform(variant, subdir)
            for variant in variants
            for subdir in platforms.KNOWN
        },
    )
    selection.chosen_platforms()
    return selection

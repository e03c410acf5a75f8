"""The files that a variant starts from: conda-forge's global pinning, and the workspace's own."""

from dataclasses import replace
from pathlib import Path

from condabuild_tools.core.errors import RecipesError, place
from condabuild_tools.solving.services import Services
from condabuild_tools.toolchain.environments import PINNING, provision
from condabuild_tools.workspace.recipes import CONFIG_FILE
from condabuild_tools.workspace.variants import Variant
from condabuild_tools.workspace.workspace import Workspace

_KEY = "conda_forge_pinning"


def base_files(variant: Variant, services: Services) -> list[Path]:
    """Pins that lose to the recipe's own and to the variant's."""
    return [*_global_pinning(variant, services), *config_files(variant, services.workspace)]


def config_files(variant: Variant, workspace: Workspace) -> list[Path]:
    files = [workspace.root / name for name in variant.inherited("config_files")]
    if missing := [file for file in files if not file.is_file()]:
        document = next(document for document, model in reversed(variant.layers) if model.config_files)
        hint = "Give its path from the workspace's folder."
        raise document.error(f"config_files: there is no {place(missing[0])}", "config_files", hint=hint)
    return files


def _global_pinning(variant: Variant, services: Services) -> list[Path]:
    version = variant.inherited(_KEY)
    if not version:
        return []
    pinning = replace(PINNING, specs=(f"{PINNING.name} =={version}",))
    try:
        prefix = provision(pinning, services.cache, services.report, services.toolchain_channel)
    except RecipesError as error:
        from rattler.exceptions import SolverError

        if not isinstance(error.__cause__, SolverError):
            raise
        document = next(document for document, model in reversed(variant.layers) if model.conda_forge_pinning)
        hint = f"`conda search -c conda-forge {PINNING.name}` lists its versions."
        raise document.error(f"conda-forge has no {PINNING.name} {version}", _KEY, hint=hint) from error
    return [prefix / CONFIG_FILE]

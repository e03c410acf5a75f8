"""conda-forge's global pinning as the base of a variant."""

from dataclasses import replace
from pathlib import Path

from condabuild_tools.core.errors import RecipesError
from condabuild_tools.planning.staging import CONFIG_FILE
from condabuild_tools.solving.services import Services
from condabuild_tools.toolchain.environments import PINNING, provision
from condabuild_tools.workspace.variants import Variant

_KEY = "conda_forge_pinning"


def base_files(variant: Variant, services: Services) -> list[Path]:
    """Pins that lose to the recipe's own and to the variant's."""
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

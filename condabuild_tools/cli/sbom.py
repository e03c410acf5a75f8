"""`recipes sbom`."""

import click

from condabuild_tools.cli.session import Session, command
from condabuild_tools.core.errors import RecipesError


@command(example="recipes sbom out/linux-64/blasdot-1.0.0-cpu_0.conda")
@click.argument("file")
def sbom(session: Session, file: str) -> None:
    """Print a package's or wheel's CycloneDX SBOM."""
    raise RecipesError("`recipes sbom` is not written yet")

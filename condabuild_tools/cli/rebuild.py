"""`recipes rebuild`."""

import click

from condabuild_tools.cli.session import Session, command
from condabuild_tools.core.errors import RecipesError


@command(example="recipes rebuild out/linux-64/blasdot-1.0.0-cpu_0.conda")
@click.argument("file")
def rebuild(session: Session, file: str) -> None:
    """Build a package again from its record, and compare the bytes."""
    raise RecipesError("`recipes rebuild` is not written yet")

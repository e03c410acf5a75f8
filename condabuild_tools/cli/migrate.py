"""`recipes migrate`."""

from condabuild_tools.cli.session import Session, command
from condabuild_tools.core.errors import InputError


@command(example="recipes migrate zlib=1.3 --dry-run")
def migrate(session: Session) -> None:
    """Move the workspace to new pins, and rebuild what they affect."""
    raise InputError("`recipes migrate` is not ready yet")

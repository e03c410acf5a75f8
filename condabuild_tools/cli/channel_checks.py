"""The `recipes channel` commands that look closely at what was published."""

import click

from condabuild_tools.cli.session import Session, command
from condabuild_tools.core.errors import RecipesError


@command(example="recipes channel verify nightly")
@click.argument("target")
@click.option("--quick", is_flag=True, help="Do not read the package files.")
def verify(session: Session, target: str, quick: bool) -> None:
    """Check index against files, and solve users' installs again."""
    from condabuild_tools.channels.targets import open_channel
    from condabuild_tools.release.dry_run_channel import users_services
    from condabuild_tools.release.verify import verify as verify_channel

    channel = open_channel(session.workspace, target)
    with users_services(session.workspace, target, session.report) as services:
        problems = verify_channel(services, channel, quick=quick)
    session.document |= {"target": target, "problems": problems}
    if problems:
        raise RecipesError(
            "\n".join([f"`{target}` is not sound:", *problems]),
            hint="`recipes channel index` repairs an index; a patch or a rollback fixes an install.",
        )
    session.show(f"{target} is sound")


CHECKS = [verify]

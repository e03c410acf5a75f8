"""`recipes channel sign`."""

import click

from condabuild_tools.cli.session import Session, command
from condabuild_tools.core.errors import RecipesError


@command(example="recipes channel sign stable --unverified --dry-run")
@click.argument("target")
@click.option("--unverified", is_flag=True, help="Also sign the files that have no valid attestation.")
@click.option("--dry-run", is_flag=True, help="List the files, and sign none.")
def sign(session: Session, target: str, unverified: bool, dry_run: bool) -> None:
    """Attest the files that were published before the target's present key."""
    from condabuild_tools.channels.targets import open_channel
    from condabuild_tools.release.attesting import sign_channel, unattested_hint

    channel = open_channel(session.workspace, target, writing=not dry_run)
    if not dry_run:
        channel.get_ready(session.report)
    signed = sign_channel(channel, unverified=unverified, dry_run=dry_run, report=session.report)
    session.document |= {"target": target, "signed": signed.keys, "problems": signed.refused}
    for key in signed.keys:
        session.show(f"{'would sign' if dry_run else 'signed'} {key}")
    if signed.refused:
        raise RecipesError(
            "\n".join([f"some files of `{target}` were not signed:", *signed.refused]),
            hint=f"Run `recipes channel verify {target}`." if unverified else unattested_hint(channel),
        )
    if not signed.keys:
        session.show(f"every file of {target} is signed")

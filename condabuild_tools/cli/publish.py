"""`recipes publish`."""

from dataclasses import asdict
from pathlib import Path

import click

from condabuild_tools.cli.session import Session, command
from condabuild_tools.cli.table import format_size


@command(example="recipes publish out/linux-64/*.conda --to stable")
@click.argument("packages", metavar="FILE...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--to", "target", metavar="TARGET", required=True, help="A target in channels.yaml.")
@click.option("--dry-run", is_flag=True, help="Say what would be published, and change nothing.")
def publish(session: Session, packages: tuple[Path, ...], target: str, dry_run: bool) -> None:
    """Upload packages, index them and read them back."""
    from condabuild_tools.channels import publishing

    results = publishing.publish(session.workspace, target, packages, dry_run=dry_run, report=session.report)
    session.document |= {"target": target, "published": [asdict(each) for each in results]}
    session.show_table(
        ["File", "Size", "Status"], [[each.file, format_size(each.size), each.status] for each in results]
    )

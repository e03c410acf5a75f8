"""`recipes workers start|list|stop`."""

import getpass
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from datetime import UTC, datetime, timedelta
from importlib import metadata
from typing import Any

import click

from condabuild_tools.cli.session import Session, command, group
from condabuild_tools.core.errors import InputError
from condabuild_tools.execution.ec2 import PLATFORMS, Ec2, Launch, Machine

LONGEST_LIFETIME = timedelta(days=7)
_UNITS = {"m": "minutes", "h": "hours", "d": "days"}


def _lifetime(context: click.Context, parameter: click.Parameter, text: str) -> timedelta:
    if parts := re.fullmatch(r"([1-9]\d{0,4})([mhd])", text):
        lifetime = timedelta(**{_UNITS[parts[2]]: int(parts[1])})
        if lifetime <= LONGEST_LIFETIME:
            return lifetime
    raise click.BadParameter(f"write it as 90m, 6h or 2d, up to {LONGEST_LIFETIME.days}d")


def _own_requirements() -> list[str]:
    """The commit that this was installed from. By name alone, pip could find a stranger's package."""
    origin: dict[str, Any] = {}
    with suppress(metadata.PackageNotFoundError):
        origin = json.loads(metadata.distribution("condabuild-tools").read_text("direct_url.json") or "{}")
    if "vcs_info" not in origin or not origin["url"].startswith("https://"):
        hint = "Add --install 'condabuild-tools[dask] @ URL', with a wheel's or a git+https URL."
        raise InputError("the machines cannot install `recipes` from where this copy came", hint=hint)
    requirements = [f"condabuild-tools[dask] @ git+{origin['url']}@{origin['vcs_info']['commit_id']}"]
    # Dask wants one version everywhere.
    with suppress(metadata.PackageNotFoundError):
        requirements.append(f"distributed=={metadata.version('distributed')}")
    return requirements


region_option = click.option("--region", metavar="REGION", help="By default from your AWS configuration.")
fleet_option = click.option(
    "--fleet", metavar="NAME", default=getpass.getuser, help="A name for the machines; your login by default."
)
all_option = click.option("--all", "every_fleet", is_flag=True, help="Every fleet, other people's too.")


@command(
    name="start",
    example="recipes workers start dask://10.0.0.5:8786 --platform linux-aarch64 --count 2 \\\n"
    "  --instance-profile build-cache --lifetime 4h",
)
@click.argument("scheduler")
@click.option("--count", type=click.IntRange(1, 1000), default=1, metavar="N", help="How many; 1 by default.")
@click.option("--platform", type=click.Choice(list(PLATFORMS)), help="linux-aarch64 takes Graviton machines.")
@click.option("--instance-type", metavar="TYPE", help="By default 16 cores for the platform.")
@click.option("--image", metavar="AMI", help="One with cloud-init; by default Amazon Linux 2023.")
@click.option("--disk-size", type=click.IntRange(8), default=200, metavar="GIB", help="200 by default.")
@click.option("--key", metavar="NAME", help="An EC2 key pair, for logging in.")
@click.option(
    "--lifetime", default="6h", metavar="TIME", callback=_lifetime, help="Then it ends itself; 6h by default."
)
@click.option("--subnet", metavar="ID", help="One from which the scheduler can be reached.")
@click.option("--security-group", "security_groups", metavar="ID", multiple=True, help="Repeatable.")
@click.option("--instance-profile", metavar="NAME", help="A role that may use the build cache.")
@click.option("--tls-parameters", metavar="PATH", help="Where Parameter Store has ca, cert and key.")
@click.option(
    "--install",
    "requirements",
    metavar="REQUIREMENT",
    multiple=True,
    help="What pip installs; by default the git commit that this copy came from.",
)
@click.option("--dry-run", is_flag=True, help="Check and show, but start nothing.")
@fleet_option
@region_option
def start(session: Session, region: str | None, dry_run: bool, **given: Any) -> None:
    """Start EC2 machines that join a scheduler as workers."""
    given["requirements"] = given["requirements"] or _own_requirements()
    machines = Ec2(region).start(Launch(**given), dry_run=dry_run)
    _show(session, machines)
    if not dry_run:
        session.show("They join the farm once they have installed `recipes`, in a few minutes.")


@command(name="list", example="recipes workers list --all")
@fleet_option
@all_option
@region_option
def list_machines(session: Session, fleet: str, every_fleet: bool, region: str | None) -> None:
    """List the machines that `start` started."""
    _show(session, Ec2(region).machines(None if every_fleet else fleet))


@command(name="stop", example="recipes workers stop\nrecipes workers stop i-0a1b2c3d4e5f67890")
@click.argument("ids", metavar="[ID]...", nargs=-1)
@fleet_option
@all_option
@click.option("--dry-run", is_flag=True, help="Show which, but stop nothing.")
@region_option
def stop(
    session: Session, ids: tuple[str, ...], fleet: str, every_fleet: bool, dry_run: bool, region: str | None
) -> None:
    """Terminate the fleet's machines, or the named ones. No other machine is touched."""
    machines = Ec2(region).stop(None if every_fleet else fleet, ids, dry_run=dry_run)
    session.document["machines"] = [asdict(machine) for machine in machines]
    names = ", ".join(machine.id for machine in machines) or "no machine"
    session.show(f"{'Would stop' if dry_run else 'Stopped'} {names}.")


def _show(session: Session, machines: Sequence[Machine]) -> None:
    session.document["machines"] = [asdict(machine) for machine in machines]
    now = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
    rows = [
        [
            *(each.id, each.fleet, each.platform, each.instance_type, each.state, each.address),
            each.ends + (" (overdue: stop it)" if each.ends < now else ""),
        ]
        for each in machines
    ]
    if rows:
        session.show_table(["id", "fleet", "platform", "type", "state", "address", "ends"], rows)
    else:
        session.show("No machines.")


workers = group(
    "workers",
    [start, list_machines, stop],
    summary="Start, list and stop workers on EC2.",
    example="recipes workers list",
)

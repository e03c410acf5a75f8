"""`--executor`, for every command that builds."""

from typing import TYPE_CHECKING

import click

from condabuild_tools.core.errors import InputError

if TYPE_CHECKING:
    from condabuild_tools.execution.cluster import Cluster


def _cluster(context: click.Context, parameter: click.Parameter, address: str) -> "Cluster | None":
    if address == "local" or context.resilient_parsing:
        return None
    from condabuild_tools.execution.cluster import Cluster

    try:
        cluster = Cluster(address)
    except InputError as error:
        raise click.BadParameter(f"{error}. {error.hint}") from None
    context.call_on_close(cluster.close)
    return cluster


executor_option = click.option(
    "--executor",
    metavar="ADDRESS",
    default="local",
    callback=_cluster,
    help="Build on a farm: dask://HOST:PORT or ssh://HOST,HOST.",
)


def chosen_cluster() -> "Cluster | None":
    context = click.get_current_context(silent=True)
    return context.params.get("executor") if context else None

"""`recipes worker`."""

import click

from condabuild_tools.cli.session import Session, command


@command(example="recipes worker dask://10.0.0.5:8786\nrecipes worker dask+tls://farm.internal:8786 -j 2")
@click.argument("scheduler")
@click.option(
    "-j", "--jobs", type=click.IntRange(1), metavar="N", help="Jobs at a time; by cores and memory."
)
@click.option("--name", metavar="NAME", help="What results call it; the host's name by default.")
@click.option("--host", metavar="ADDRESS", help="Listen here; by default on the way to the scheduler.")
@click.option(
    "--wait", type=click.IntRange(1), default=60, metavar="SECONDS", help="For the scheduler; 60 by default."
)
def worker(
    session: Session, scheduler: str, jobs: int | None, name: str | None, host: str | None, wait: int
) -> None:
    """Build the jobs that a Dask scheduler sends, until it closes.

    A worker runs whatever it is sent, as this user. Use TLS, or a network that only you can reach.
    """
    import logging

    from condabuild_tools.execution.connection import load_dask
    from condabuild_tools.execution.local import default_capacity
    from condabuild_tools.execution.worker import serve, worker_options

    load_dask()
    logging.getLogger("distributed").setLevel(logging.INFO if session.verbose else logging.ERROR)
    serve(scheduler, worker_options(name, jobs or default_capacity(), host), wait, session.report)

"""A Dask worker set up for builds."""

import asyncio
import contextlib
import socket
import uuid

from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.events import Notice, Report
from condabuild_tools.execution.connection import dask_address, load_dask, security_for
from condabuild_tools.execution.worker_tasks import describe_worker


def worker_options(name: str | None, slots: int, host: str | None) -> dict[str, object]:
    return {
        "name": name or f"{socket.gethostname()}-{uuid.uuid4().hex[:4]}",
        "nthreads": slots,
        "host": host,
        # Builds are processes of their own, whose memory Dask does not see.
        "memory_limit": 0,
        # Dask always serves some pages. They stay on the machine.
        "dashboard_address": "127.0.0.1:0",
    }


def serve(address: str, options: dict[str, object], wait_seconds: int, report: Report) -> None:
    """Returns once the scheduler has closed or is lost."""
    scheduler = dask_address(address)
    distributed, security = load_dask(), security_for(scheduler, "worker")
    if not options["host"]:
        # Dask would listen on every interface.
        options = {**options, "host": distributed.utils.get_ip(distributed.comm.get_address_host(scheduler))}

    async def run() -> None:
        worker = distributed.Worker(scheduler, security=security, death_timeout=wait_seconds, **options)
        try:
            try:
                await worker
            except (OSError, RuntimeError) as error:
                hint = "Check that `dask scheduler` runs there, and that both ends agree on TLS."
                raise RecipesError(f"cannot join {address}: {error.__cause__ or error}", hint=hint) from error
            facts = describe_worker("{}", [])
            gpu = "a GPU" if facts["gpu"] else "no GPU"
            report(
                Notice(
                    f"{worker.name} joined {address}: {facts['platform']}, {gpu}, -j {options['nthreads']}"
                )
            )
            await worker.finished()
        finally:
            with contextlib.suppress(Exception):
                await worker.close()

    asyncio.run(run())

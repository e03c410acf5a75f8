"""A Dask cluster, by the address that `--executor` gives it."""

import contextlib
import functools
import logging
from collections.abc import Iterator
from typing import Any

from condabuild_tools.core.errors import RecipesError
from condabuild_tools.execution.connection import CONNECT_SECONDS, dask_address, load_dask, security_for


class Cluster:
    """Connects on first use, so that a wrong command line costs nothing."""

    def __init__(self, address: str) -> None:
        self.address = address
        self._closing = contextlib.ExitStack()
        if address.startswith("ssh://"):
            from condabuild_tools.execution.ssh_cluster import hosts_in

            self._hosts = hosts_in(address)
        else:
            self._hosts = []
            dask_address(address)

    def close(self) -> None:
        self._closing.close()

    @functools.cached_property
    def client(self) -> Any:
        return self._closing.enter_context(self._connected())

    @functools.cached_property
    def platforms(self) -> tuple[str, ...]:
        """Those of the workers that are there now."""
        from condabuild_tools.execution.dispatch import Needs, survey

        addresses = list(self.client.scheduler_info(n_workers=-1)["workers"])
        answers = survey(self.client, Needs(""), addresses) if addresses else {}
        if found := {answer["platform"] for answer in answers.values() if not answer["lacking"]}:
            return tuple(sorted(found))
        causes = "".join(f"; {address} {answer['lacking'][0]}" for address, answer in answers.items())
        hint = f"Start one with `recipes worker {self.address}`."
        raise RecipesError(f"the farm has no usable worker{causes}", hint=hint)

    @contextlib.contextmanager
    def _connected(self) -> Iterator[Any]:
        distributed = load_dask()
        # We say what went wrong ourselves, once.
        for logger in map(logging.getLogger, ("distributed", "distributed.client", "tornado")):
            logger.handlers, logger.propagate = [logging.NullHandler()], False
        with contextlib.ExitStack() as stack:
            if self._hosts:
                from condabuild_tools.execution.ssh_cluster import over_ssh

                address, security = stack.enter_context(over_ssh(self._hosts))
            else:
                address = dask_address(self.address)
                security = security_for(address, "client")
            try:
                client = distributed.Client(
                    address, security=security, timeout=CONNECT_SECONDS, set_as_default=False
                )
            except (OSError, distributed.comm.core.FatalCommClosedError, TypeError) as error:
                hint = "Check that `dask scheduler` runs there, and that both ends agree on TLS."
                raise RecipesError(f"cannot reach {self.address}: {error}", hint=hint) from error
            stack.callback(client.close)
            yield client

"""A Dask cluster, by the address that `--executor` gives it."""

import contextlib
import functools
import logging
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from condabuild_tools.core.errors import InputError, RecipesError

CONNECT_SECONDS = 15
_SCHEDULER = re.compile(r"dask(\+tls)?://([\w.-]+|\[[0-9A-Fa-f:]+\]):(\d{1,5})/?", re.ASCII)


def dask_address(address: str) -> str:
    """`dask://HOST:PORT` as Dask writes it."""
    if not (parts := _SCHEDULER.fullmatch(address)) or not 0 < int(parts[3]) < 1 << 16:
        hint = "Write dask://HOST:PORT, or dask+tls://HOST:PORT for a scheduler with TLS."
        raise InputError(f"`{address}` is not the address of a scheduler", hint=hint)
    return f"{'tls' if parts[1] else 'tcp'}://{parts[2]}:{parts[3]}"


def load_dask() -> Any:
    try:
        import distributed
    except ImportError as error:
        raise InputError("a farm needs Dask", hint="Run `pip install 'condabuild-tools[dask]'`.") from error
    return distributed


def security_for(address: str, role: str) -> Any:
    """Certificates come from Dask's own configuration. `role` is `client` or `worker`."""
    security = load_dask().Security(require_encryption=address.startswith("tls:") or None)
    for setting in ("ca_file", f"{role}_cert") if address.startswith("tls:") else ():
        if not (file := getattr(security, f"tls_{setting}")) or not Path(file).is_file():
            variable = f"DASK_DISTRIBUTED__COMM__TLS__{setting.upper().replace('_CERT', '__CERT')}"
            problem = f"cannot find {file}" if file else f"${variable} is not set"
            hint = f"Set {variable} to a PEM file, or set the same in Dask's configuration file."
            raise InputError(f"TLS needs certificates, but {problem}", hint=hint)
    return security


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

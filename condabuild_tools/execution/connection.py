"""What both a coordinator and a worker need to reach a Dask scheduler."""

import re
from pathlib import Path
from typing import Any

from condabuild_tools.core.errors import InputError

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
    """Load the certificates that Dask's own configuration names for a `client` or a `worker`."""
    security = load_dask().Security(require_encryption=address.startswith("tls:") or None)
    if not address.startswith("tls:"):
        return security
    for setting in ("ca_file", f"{role}_cert"):
        if not (file := getattr(security, f"tls_{setting}")) or not Path(file).is_file():
            variable = f"DASK_DISTRIBUTED__COMM__TLS__{setting.upper().replace('_CERT', '__CERT')}"
            problem = f"cannot find {file}" if file else f"${variable} is not set"
            hint = f"Set {variable} to a PEM file, or set the same in Dask's configuration file."
            raise InputError(f"TLS needs certificates, but {problem}", hint=hint)
    return security

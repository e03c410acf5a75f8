"""Shell text that activates environments, as `conda activate --stack` would."""

import json
import shlex
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from condabuild_tools.core.files import confined


def export(variables: Mapping[str, str]) -> str:
    if sys.platform == "win32":
        return "".join(f'set "{name}={value.replace("%", "%%")}"\n' for name, value in variables.items())
    return "".join(f"export {name}={shlex.quote(value)}\n" for name, value in variables.items())


def activation(prefixes: Sequence[Path]) -> str:
    """Later prefixes come first on PATH."""
    lines = []
    for level, prefix in enumerate(prefixes, 1):
        variables = {"CONDA_PREFIX": str(prefix), "CONDA_DEFAULT_ENV": str(prefix), "CONDA_SHLVL": str(level)}
        if level > 1:
            variables[f"CONDA_PREFIX_{level - 1}"] = str(prefixes[level - 2])
        settings = prefix / "etc" / "conda"
        for file in sorted(settings.glob("env_vars.d/*.json")):
            variables |= {
                name: str(value) for name, value in json.loads(confined(file, prefix).read_bytes()).items()
            }
        lines.append(export(variables))
        if sys.platform == "win32":
            folders = ";".join(str(prefix / name) for name in ("", "Library/bin", "Scripts", "bin"))
            lines.append(f'set "PATH={folders};%PATH%"\n')
            lines += [f'call "{script}"\n' for script in sorted(settings.glob("activate.d/*.bat"))]
        else:
            lines.append(f'export PATH={shlex.quote(str(prefix / "bin"))}:"$PATH"\n')
            # As under conda, a failing line of a package's script does not stop the build.
            scripts = sorted(settings.glob("activate.d/*.sh"))
            lines += [f". {shlex.quote(str(script))} || true\n" for script in scripts]
    return "".join(lines)

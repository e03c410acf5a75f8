"""What rattler-build is given and what it prints, for both the driver and the `recipes` process."""

import json
import os
import re
import sys
from collections.abc import Mapping
from pathlib import Path

from .messages import EXPERIMENTAL
from .rattler_json import Output

#: Jinja's `env`, and not a key of that name; or one of YAML's escapes that could spell or split it.
_ENV = re.compile(rb"env\b(?!:)|\\[xuU]|\w\\[\r\n]")


def recipe_arguments(recipe: Path, pins_file: Path, subdir: str, build_subdir: str) -> list[str]:
    pins = ["--ignore-recipe-variants", f"--variant-config={pins_file}"]
    return [
        "build",
        f"--recipe={recipe}",
        *pins,
        f"--target-platform={subdir}",
        f"--build-platform={build_subdir}",
    ]


def without_certificates(recipe: Path, pins: Mapping[str, object], env: Mapping[str, str]) -> dict[str, str]:
    """Return variables that spare a render the system's certificates, which take over half of its time.

    Its channels are folders, so only the experimental `git` functions would reach a server.
    """
    may_read_them = _ENV.search(recipe.read_bytes() + json.dumps(pins).encode())
    if sys.platform != "linux" or EXPERIMENTAL in env or may_read_them:
        return {}
    return {"SSL_CERT_FILE": os.devnull, "SSL_CERT_DIR": ""}


def outputs_in(printed: str) -> list[Output]:
    outputs: list[Output] = json.loads(printed or "[]")
    return outputs


def cause_in(printed: str) -> str:
    """Return rattler-build's last error, without the signs and the excerpt that it draws."""
    error = f"\n{printed}".rpartition("\nError:")[2]
    excerpt = re.search(r"(?ms)^ *╭─\[.*^ *╰────\n?", error)
    if excerpt:
        said = re.sub(r"[\s│]", "", error.replace(excerpt[0], ""))
        labels = (each for each in re.findall(r"╰─+ (.+)", excerpt[0]) if each.replace(" ", "") not in said)
        error = error.replace(excerpt[0], "".join(f"{label}\n" for label in labels))
    return re.sub(r"(?m)^ {0,3}(\N{MULTIPLICATION SIGN} |[├╰]─▶ |│ {0,3}| {3})", "", error).strip()

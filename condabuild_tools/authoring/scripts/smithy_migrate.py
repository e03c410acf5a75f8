"""Adds conda-forge's migration files to sets of pins, with conda-smithy's variant algebra."""

import json
import os
import sys
from pathlib import Path
from typing import Any

from conda_build.config import Config
from conda_build.utils import ensure_list
from conda_smithy.variant_algebra import parse_variant, variant_add


class MigrationError(Exception):
    """Its arguments are the file's name and the cause."""


def migrate(texts: dict[str, str], pins: dict[str, Any], subdir: str, env: dict[str, str]) -> dict[str, Any]:
    migrations = {name: _parsed(name, text, subdir, env) for name, text in texts.items()}
    keys: list[str] = []
    excluded: list[str] = []
    # conda-smithy applies them in this order too.
    for name in sorted(migrations, key=lambda name: (migrations[name]["migrator_ts"], Path(name).name)):
        migration = {key: value for key, value in migrations[name].items() if key != "migrator_ts"}
        settings = migration["__migrator"] = migration.get("__migrator") or {}
        keys += [key for key in migration if key not in ("__migrator", "zip_keys")]
        excluded += settings.get("exclude") or []
        # These pins have no such axis to add to.
        if settings.get("operation") and settings.get("primary_key") not in pins:
            continue
        try:
            pins = _added(pins, migration)
        except KeyError as error:
            raise MigrationError(name, f"it needs a value for {error}") from error
        except Exception as error:
            raise MigrationError(name, str(error)) from error
    # A table such as `pin_run_as_build` is no pin.
    pins = {key: ensure_list(value) for key, value in pins.items() if not isinstance(value, dict)}
    return {"pins": pins, "keys": keys, "excluded": excluded}


def _parsed(name: str, text: str, subdir: str, env: dict[str, str]) -> dict[str, Any]:
    system, _, architecture = subdir.partition("-")
    outer = dict(os.environ)
    os.environ.update(env)
    try:
        return dict(parse_variant(text, Config(platform=system, arch=architecture)))
    except (Exception, SystemExit) as error:
        raise MigrationError(name, str(error)) from error
    finally:
        os.environ.clear()
        os.environ.update(outer)


def _added(pins: dict[str, Any], migration: dict[str, Any]) -> dict[str, Any]:
    """An `ordering` has to list each value, in conda-forge's spelling: `3.12.* *_cpython` for our `3.12`."""
    pins, spellings = dict(pins), {}
    for key, order in (migration["__migrator"].get("ordering") or {}).items():
        if key not in pins:
            continue
        theirs = [
            next((each for each in order if value in (each, each.split(".* ")[0])), value)
            for value in pins[key]
        ]
        order[:0] = [value for value in theirs if value not in order]
        spellings[key] = dict(zip(theirs, pins[key], strict=True))
        pins[key] = theirs
    added = dict(variant_add(pins, migration))
    for key, ours in spellings.items():
        added[key] = [ours.get(value, value) for value in added[key]]
    return added


if __name__ == "__main__":
    request = json.loads(Path(sys.argv[1]).read_bytes())
    try:
        answer: dict[str, Any] = {"results": [migrate(request["texts"], **each) for each in request["sets"]]}
    except MigrationError as error:
        answer = {"file": error.args[0], "error": error.args[1]}
    Path(sys.argv[2]).write_text(json.dumps(answer))

"""Solves with libmamba, one JSON line in and one out. It imports neither conda nor conda-build."""

import functools
import json
import re
import sys
from typing import Any

from libmambapy import bindings

from .messages import SolveAnswer, SolveRequest

libsolv, specs, Request = bindings.solver.libsolv, bindings.specs, bindings.solver.Request
_TOP_PRIORITY = 1000


def serve_solves() -> None:
    for line in sys.stdin:
        try:
            answer = _solve(json.loads(line))
        except Exception as error:
            answer = {"problem": f"{type(error).__name__}: {error}"}
        print(json.dumps(answer), flush=True)


@functools.lru_cache(maxsize=4)
def _database(channels: tuple[str, ...], add_pip: bool, virtual: tuple[tuple[str, ...], ...]) -> Any:
    """Load the repodata files `channels`, in strict priority."""
    alias = specs.CondaURL.parse("file:///channels")
    database = libsolv.Database(specs.ChannelResolveParams(channel_alias=alias))
    for position, path in enumerate(channels, 1):
        _add_channel(database, path, position, add_pip)
    present = [specs.PackageInfo(name=name, version=v, build_string=build) for name, v, build in virtual]
    database.set_installed_repo(database.add_repo_from_packages(packages=present, name="installed"))
    return database


def _add_channel(database: Any, path: str, position: int, add_pip: bool) -> Any:
    repo = database.add_repo_from_repodata_json(
        path=path,
        url=f"file:///channels/{position}",
        channel_id=str(position),
        add_pip_as_python_dependency=libsolv.PipAsPythonDependency(add_pip),
        package_types=libsolv.PackageTypes.CondaOrElseTarBz2,
    )
    database.set_repo_priority(repo, libsolv.Priorities(_TOP_PRIORITY - position, 1))
    return repo


def _solve(request: SolveRequest) -> SolveAnswer:
    virtual, add_pip = request["virtual"], request["add_pip"]
    database = _database(tuple(request["channels"]), add_pip, tuple(map(tuple, virtual)))
    # As a package, because libmamba cannot explain a conflict that involves one of its own pins.
    variant = specs.PackageInfo(
        name="the-variant", version="0", build_string="0", constrains=request["constraints"]
    )
    added = [
        _add_channel(database, request["local"], 0, add_pip),
        database.add_repo_from_packages(packages=[variant], name="variant"),
    ]
    try:
        # Asking for the virtual packages keeps the solver from uninstalling one to dodge a `constrains`.
        return _outcome(database, [*request["wanted"], *(name for name, _, _ in virtual), variant.name])
    finally:
        for repo in reversed(added):
            database.remove_repo(repo)


def _outcome(database: Any, wanted: list[str]) -> SolveAnswer:
    jobs = [Request.Install(specs.MatchSpec.parse(spec)) for spec in wanted]
    flags = Request.Flags(allow_uninstall=False, order_request=True, strict_repo_priority=True)
    outcome = libsolv.Solver().solve(database, Request(jobs=jobs, flags=flags))
    if isinstance(outcome, bindings.solver.Solution):
        installed = (package for package in outcome.to_install() if package.filename)
        return {"packages": [(int(package.channel), package.filename) for package in installed]}
    plain = bindings.solver.ProblemsMessageFormat()
    plain.unavailable = plain.available = bindings.utils.TextStyle()
    explanation = outcome.explain_problems(database, plain)
    # Leave out the wildcards that say nothing.
    return {"problem": re.sub(r"( =\*)? \*(?=[\s,;]|$)", "", explanation)}

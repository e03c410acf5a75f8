"""Solves with libmamba, one JSON line in and one out. It imports neither conda nor conda-build."""

import json
import sys
from typing import Any

from libmambapy import bindings

libsolv, specs, Request = bindings.solver.libsolv, bindings.specs, bindings.solver.Request


def serve_solves() -> None:
    for line in sys.stdin:
        try:
            answer = _solve(**json.loads(line))
        except Exception as error:
            answer = {"problem": f"{type(error).__name__}: {error}"}
        print(json.dumps(answer), flush=True)


def _solve(
    channels: list[str], wanted: list[str], constraints: list[str], virtual: list[list[str]], add_pip: bool
) -> dict[str, Any]:
    """`channels` are repodata files, in strict priority."""
    alias = specs.CondaURL.parse("file:///channels")
    database = libsolv.Database(specs.ChannelResolveParams(channel_alias=alias))
    for position, path in enumerate(channels):
        repo = database.add_repo_from_repodata_json(
            path=path,
            url=f"file:///channels/{position}",
            channel_id=str(position),
            add_pip_as_python_dependency=libsolv.PipAsPythonDependency(add_pip),
            package_types=libsolv.PackageTypes.CondaOrElseTarBz2,
        )
        database.set_repo_priority(repo, libsolv.Priorities(len(channels) - position, 1))
    present = [
        specs.PackageInfo(name=name, version=version, build_string=build) for name, version, build in virtual
    ]
    database.set_installed_repo(database.add_repo_from_packages(packages=present, name="installed"))

    # Asking for the virtual packages keeps the solver from uninstalling one to dodge a `constrains`.
    jobs = [Request.Install(specs.MatchSpec.parse(spec)) for spec in (*wanted, *(p.name for p in present))]
    if constraints:
        # As a package, because libmamba cannot explain a conflict that involves one of its own pins.
        variant = specs.PackageInfo(name="the-variant", version="0", build_string="0", constrains=constraints)
        database.add_repo_from_packages(packages=[variant], name="variant")
        jobs.append(Request.Install(specs.MatchSpec.parse(variant.name)))
    flags = Request.Flags(allow_uninstall=False, order_request=True, strict_repo_priority=True)
    outcome = libsolv.Solver().solve(database, Request(jobs=jobs, flags=flags))
    if isinstance(outcome, bindings.solver.Solution):
        installed = (package for package in outcome.to_install() if package.filename)
        return {"packages": [[int(package.channel), package.filename] for package in installed]}
    plain = bindings.solver.ProblemsMessageFormat()
    plain.unavailable = plain.available = bindings.utils.TextStyle()
    explanation = outcome.explain_problems(database, plain)
    return {"problem": explanation.replace(" =* *", "").replace(" *,", ",")}

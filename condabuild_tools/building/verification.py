"""Audits and tests a job's packages, each in a fresh environment."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from condabuild_tools.audit.audit import audit_package
from condabuild_tools.building.store import Verdict
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.job import Job
from condabuild_tools.core.package import Artifact
from condabuild_tools.core.results import CheckResult
from condabuild_tools.solving.workbench import Workbench
from condabuild_tools.testing.fresh_test import FreshTest
from condabuild_tools.workspace.audit_rules import AuditRules


def verify(
    artifacts: Sequence[Artifact], job: Job, bench: Workbench, *, test: bool, audit: bool = True
) -> Verdict:
    """Stops at the first package that fails, whose environment then stays for a look."""
    rules = AuditRules.model_validate(job.audit)
    tests: list[CheckResult] = []
    findings: list[dict[str, Any]] = []
    for artifact in artifacts:
        assert artifact.path
        fresh = FreshTest(artifact, job, bench)
        fresh.install()
        for finding in (
            audit_package(artifact.path, rules, prefix=fresh.prefix, build_folder=bench.folder)
            if audit
            else ()
        ):
            bench.log(f"audit: {finding.rule}: {finding.message}")
            findings.append({"package": artifact.path.name, **asdict(finding)})
        tests += fresh.run() if test else [CheckResult(artifact.path.name, "tests", "not run", "--no-test")]
        if failure_in(Verdict(tuple(tests), tuple(findings))):
            break
    return Verdict(tuple(tests), tuple(findings))


def failure_in(verdict: Verdict) -> RecipesError | None:
    faults = [f"audit {each['rule']}: {each['message']}" for each in verdict.findings if each["fails"]]
    failed = [
        f"test `{test.name}` of {test.package} failed: {test.detail}"
        for test in verdict.tests
        if test.outcome == "failed"
    ]
    hint = (
        "If an audit finding is intended, allow it under `extra: recipes: audit: allow:`." if faults else ""
    )
    return RecipesError("\n".join([*failed, *faults]), hint=hint) if failed or faults else None

"""Audits and tests a job's packages, each in a fresh environment."""

import functools
from collections.abc import Callable
from dataclasses import replace

from condabuild_tools.audit.audit import findings_from, read_evidence
from condabuild_tools.core.concurrency import in_thread, outcome_of
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.job import Job
from condabuild_tools.core.package import Artifact
from condabuild_tools.core.process import Log
from condabuild_tools.core.record import BuildRecord, CheckResult
from condabuild_tools.solving.build_directory import BuildDirectory
from condabuild_tools.testing.fresh_test import FreshTest
from condabuild_tools.workspace.audit_rules import AuditRules


def verify(
    record: BuildRecord, job: Job, build_dir: BuildDirectory, *, test: bool, audit: bool = True
) -> BuildRecord:
    """Add the findings and tests. It stops at the first package that fails, whose environment stays."""
    rules = AuditRules.model_validate(job.audit)
    for artifact in record.artifacts:
        assert artifact.path
        # The audit reads the package while it is installed.
        reading = functools.partial(read_evidence, artifact.path, rules, build_dir.folder)
        evidence = in_thread(reading) if audit else None
        fresh = FreshTest(artifact, job, build_dir)
        if obstacle := fresh.install(required=test):
            not_installed = CheckResult(artifact.path.name, "install", "not run", obstacle)
            record = replace(record, tests=(*record.tests, not_installed))
        if evidence:
            findings = findings_from(outcome_of(evidence), None if obstacle else fresh.prefix)
            for finding in findings:
                build_dir.log(f"audit: {finding.rule}: {finding.message}")
            record = replace(record, findings=(*record.findings, *findings))
        tests = [CheckResult(artifact.path.name, "tests", "not run", "--no-test")]
        if test:
            again = functools.partial(_run_afresh, artifact, job, build_dir)
            tests = with_retries(list(fresh.run()), again, job.test_retries, build_dir.log)
        record = replace(record, tests=(*record.tests, *tests))
        if failure_in(record):
            break
    return record


def _run_afresh(artifact: Artifact, job: Job, build_dir: BuildDirectory) -> list[CheckResult]:
    fresh = FreshTest(artifact, job, build_dir)
    fresh.install(required=True)
    return list(fresh.run())


def with_retries(
    tests: list[CheckResult], run_again: Callable[[], list[CheckResult]], retries: int, log: Log
) -> list[CheckResult]:
    """While any of the tests fails, run them all again. One that passes only then is flaky."""
    failures: dict[str, str] = {}
    for retry in range(1, retries + 1):
        if not (failed := {test.name: test.detail for test in tests if test.outcome == "failed"}):
            break
        failures |= {name: f"failed on attempt {retry}: {detail}" for name, detail in failed.items()}
        log(f"--- Retry {retry} of {retries}, for {', '.join(failed)}")
        tests = run_again()
    return [
        replace(test, outcome="flaky", detail=failures[test.name])
        if test.outcome == "passed" and test.name in failures
        else test
        for test in tests
    ]


def failure_in(record: BuildRecord) -> RecipesError | None:
    """An error that lists the failed tests and audit rules, if there are any."""
    faults = [f"audit {each.rule}: {each.message}" for each in record.findings if each.fails]
    failed = [
        f"test `{test.name}` of {test.package} failed: {test.detail}"
        for test in record.tests
        if test.outcome == "failed"
    ]
    hint = (
        "If an audit finding is intended, allow it under `extra: recipes: audit: allow:`." if faults else ""
    )
    return RecipesError("\n".join([*failed, *faults]), hint=hint) if failed or faults else None

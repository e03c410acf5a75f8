"""What came of a job. A failed job is a result, not an exception."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from condabuild_tools.core.job import Job
from condabuild_tools.core.lock import Lock
from condabuild_tools.core.package import Artifact, Package
from condabuild_tools.core.wheel import Wheel

Status = Literal["planned", "built", "cached", "failed", "blocked", "skipped"]
Outcome = Literal["passed", "failed", "untested", "not run"]


@dataclass(frozen=True)
class CheckResult:
    """One test of one package."""

    package: str
    name: str
    outcome: Outcome
    detail: str = ""
    seconds: float = 0.0


@dataclass(frozen=True)
class JobResult:
    job: Job
    status: Status
    reason: str = ""
    #: For a failure, the next step.
    hint: str = ""
    artifacts: tuple[Artifact, ...] = ()
    log: Path | None = None
    wheels: tuple[Wheel, ...] = ()
    environments: Mapping[str, tuple[Package, ...]] = field(default_factory=dict)
    lock: Lock | None = None
    #: After a solve alone, each output's recipe as conda-build finalised it.
    recipes: tuple[str, ...] = ()
    tests: tuple[CheckResult, ...] = ()
    #: Audit findings, each with `package`, `rule`, `message` and `fails`.
    findings: tuple[Mapping[str, Any], ...] = ()
    #: Compiler cache `hits` and `misses`.
    compiler_cache: Mapping[str, int] = field(default_factory=dict)
    #: The same by filename, for what was compiled since the package before it.
    compilations: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    #: Kept after a failure.
    work_folder: Path | None = None
    seconds: float = 0.0
    #: The name of the worker that ran it, on a farm.
    worker: str = ""

    @property
    def succeeded(self) -> bool:
        return self.status not in ("failed", "blocked")

    @property
    def packages(self) -> list[Path]:
        return [artifact.path for artifact in self.artifacts if artifact.path]

    @property
    def files(self) -> dict[str, Path]:
        """Its packages and wheels, by their places in a channel or an output folder."""
        packages = {
            f"{each.package.subdir}/{each.path.name}": each.path for each in self.artifacts if each.path
        }
        return packages | {wheel.key: wheel.path for wheel in self.wheels}

    def to_json(self) -> dict[str, Any]:
        job = self.job
        document: dict[str, Any] = {
            "id": job.id,
            "recipe": job.recipe,
            "variant": job.variant,
            "platform": job.platform,
            "status": self.status,
            "reason": self.reason,
            "packages": [str(path) for path in self.packages],
            "wheels": [str(wheel.path) for wheel in self.wheels],
            "log": str(self.log) if self.log else None,
            "needs": list(job.needs),
            "outputs": [{"name": output.name, "version": output.version} for output in job.outputs],
            "tests": [asdict(test) for test in self.tests],
            "audit": list(self.findings),
            "compiler_cache": dict(self.compiler_cache),
            "compilations": {name: dict(counts) for name, counts in self.compilations.items()},
            "seconds": round(self.seconds, 2),
        }
        if self.worker:
            document["worker"] = self.worker
        if self.environments:
            document["environments"] = {
                role: [{"name": p.name, "version": p.version, "build": p.build} for p in packages]
                for role, packages in self.environments.items()
            }
        return document


def summarise(tests: tuple[CheckResult, ...]) -> str:
    """`3 passed, 1 not run`."""
    outcomes = [test.outcome for test in tests]
    return ", ".join(f"{outcomes.count(outcome)} {outcome}" for outcome in dict.fromkeys(outcomes))

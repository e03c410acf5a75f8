"""The environments that a package is tested in. They are solved before the build, and locked with it."""

import contextlib
from collections.abc import Sequence

from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.job import Job
from condabuild_tools.core.package import Artifact
from condabuild_tools.core.specs import name_of
from condabuild_tools.solving.build_directory import BuildDirectory
from condabuild_tools.solving.resolver import NotLockedError, Packages
from condabuild_tools.solving.solver import UnsolvableError
from condabuild_tools.solving.virtual_packages import virtual_packages
from condabuild_tools.testing.package_tests import PackageTests, python_versions, read_tests
from condabuild_tools.toolchain.driver.rattler_json import Test, specs_of

#: Virtual packages that tell machines apart. A GPU counts where the variant declares one.
_MACHINES = {"__cuda", "__linux", "__osx", "__unix", "__win"}
#: What rattler-build adds to the environment of a test of each kind.
_INTERPRETERS = {"perl": "perl", "r": "r-base", "ruby": "ruby"}


def lock_tests(
    artifact: Artifact, tests: PackageTests, job: Job, build_dir: BuildDirectory, *, required: bool
) -> None:
    """Solve all that the tests will ask for. Unless they are `required`, one that fails is left out."""
    if why_foreign(artifact, job, build_dir.resolver.local):
        return
    with contextlib.suppress(*(() if required else (RecipesError,))):
        run_environment(artifact, job, build_dir)
        if not tests.entries or job.gpu_tests:
            test_environment(artifact, tests, job, build_dir)
        for entry in tests.entries:
            entry_environments(artifact.exact_spec, entry, job, build_dir)


def why_foreign(artifact: Artifact, job: Job, local: Sequence[Artifact]) -> str | None:
    """Say why a package is not one for the job's platform, if it is not."""
    if artifact.package.subdir not in ("noarch", job.subdir):
        return f"it is for {artifact.package.subdir}"
    if artifact.package.subdir != "noarch":
        return None
    required = {name_of(spec) for spec in artifact.depends}
    # A name can have a build for each system, as well.
    while more := set().union(*(_required_by_all(name, local) for name in required)) - required:
        required |= more
    present = {name for name, _, _ in virtual_packages(job.subdir, job.virtual_packages)}
    missing = sorted(required & _MACHINES - present)
    return f"it requires {missing[0]}" if missing else None


def _required_by_all(name: str, local: Sequence[Artifact]) -> set[str]:
    builds = [set(map(name_of, each.depends)) for each in local if each.name == name]
    return set.intersection(*builds) if builds else set()


def run_environment(artifact: Artifact, job: Job, build_dir: BuildDirectory) -> Packages:
    """Solve for the package with only its run requirements."""
    return build_dir.resolver.solve("run", job.subdir, [artifact.exact_spec])


def test_environment(
    artifact: Artifact, tests: PackageTests, job: Job, build_dir: BuildDirectory
) -> Packages:
    return build_dir.resolver.solve("test", job.subdir, [artifact.exact_spec, *tests.requires])


def entry_environments(itself: str, entry: Test, job: Job, build_dir: BuildDirectory) -> list[Packages]:
    """Solve what rattler-build will ask for, to run one test of the package that the spec `itself` names."""

    def solve(*specs: str, subdir: str = job.subdir) -> Packages:
        return build_dir.resolver.solve("test", subdir, specs)

    if "python" in entry:
        pip = ["pip"] if entry["python"].get("pip_check", True) else []
        pythons = [[f"python={version}"] for version in python_versions(entry["python"])] or [[]]
        return [solve(itself, *python, *pip) for python in pythons]
    if "downstream" in entry:
        return _downstream_environments(itself, entry["downstream"], job, build_dir)
    if "package_contents" in entry:
        # It is checked during the build, and left out of the package.
        return []
    interpreters = [package for kind, package in _INTERPRETERS.items() if kind in entry]
    run = solve(itself, *interpreters, *specs_of(entry, "run"))
    return [run, solve(*specs_of(entry, "build"), subdir=job.build_subdir)]


def _downstream_environments(itself: str, spec: str, job: Job, build_dir: BuildDirectory) -> list[Packages]:
    resolver = build_dir.resolver
    try:
        together = resolver.solve("test", job.subdir, [itself, spec])
    except (UnsolvableError, NotLockedError):
        # As under rattler-build, this is no failure: a new version often has no downstream package yet.
        return []
    package = next(each for each in together if each.name == name_of(spec))
    solutions, exact = [together], f"{package.name} {package.version} {package.build}"
    if package.is_local and not resolver.artifact(package).path:
        # Another output of this job, whose own tests are locked.
        return solutions
    tests = read_tests(build_dir.folders([package])[package])
    if not tests.entries:
        solutions.append(resolver.solve("test", job.subdir, [exact, *tests.requires]))
    for entry in tests.entries:
        if "downstream" not in entry:
            solutions += entry_environments(exact, entry, job, build_dir)
    return solutions

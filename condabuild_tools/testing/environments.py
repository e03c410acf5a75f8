"""The environments that a package is tested in. They are solved before the build, and locked with it."""

import contextlib
import copy
from collections.abc import Sequence

from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.job import Job
from condabuild_tools.core.package import Artifact, Package
from condabuild_tools.core.secrets import is_secret
from condabuild_tools.core.specs import matches, name_of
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
NOT_TOGETHER = "it cannot be installed with this package"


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
            entry_environments([artifact.exact_spec], entry, job, build_dir)
        for spec in downstreams_of(artifact, tests, job):
            _lock_downstream(artifact, spec, job, build_dir)


def downstreams_of(artifact: Artifact, tests: PackageTests, job: Job) -> list[str]:
    """Return a meta.yaml's `downstreams`. A package need not hold its recipe, so the job is asked first."""
    outputs = [output for output in job.outputs if output.name == artifact.name]
    outputs = [output for output in outputs if output.build == artifact.package.build] or outputs
    return (outputs[0].requirements.get("downstreams") if outputs else None) or tests.downstreams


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


def entry_environments(
    specs: Sequence[str], entry: Test, job: Job, build_dir: BuildDirectory
) -> list[Packages]:
    """Solve what rattler-build will ask for, to run one test of the package that `specs` install."""

    def solve(*wanted: str, subdir: str = job.subdir) -> Packages:
        return build_dir.resolver.solve("test", subdir, wanted)

    if "python" in entry:
        pip = ["pip"] if entry["python"].get("pip_check", True) else []
        pythons = [[f"python={version}"] for version in python_versions(entry["python"])] or [[]]
        return [solve(*specs, *python, *pip) for python in pythons]
    if "downstream" in entry:
        return _downstream_environments(specs, entry["downstream"], job, build_dir)
    if "package_contents" in entry:
        # It is checked during the build, and left out of the package.
        return []
    interpreters = [package for kind, package in _INTERPRETERS.items() if kind in entry]
    run = solve(*specs, *interpreters, *specs_of(entry, "run"))
    return [run, solve(*specs_of(entry, "build"), subdir=job.build_subdir)]


def exact_spec(package: Package) -> str:
    return f"{package.name} {package.version} {package.build}"


def with_downstream(specs: Sequence[str], spec: str, job: Job, build_dir: BuildDirectory) -> Packages:
    """Solve for a downstream package beside `specs`. Returns nothing if they do not go together."""
    try:
        packages = build_dir.resolver.solve("test", job.subdir, [*specs, spec])
        _check_admit_ours(packages, build_dir)
    except (UnsolvableError, NotLockedError) as error:
        # As under both engines, this is no failure: a new version often has no downstream package yet.
        build_dir.log(f"--- The downstream package {spec} is passed over: {error.message}")
        return ()
    return packages


def _check_admit_ours(packages: Packages, build_dir: BuildDirectory) -> None:
    """A lock outlives the versions of our packages, so the channels' packages in it may refuse today's."""
    ours = {each.name: each for each in packages if each.is_local}
    for package, record in build_dir.services.index.records([p for p in packages if not p.is_local]).items():
        for spec in (*record.get("depends", []), *record.get("constrains", [])):
            if (own := ours.get(name_of(spec))) and not matches(spec, own.version, own.build):
                raise UnsolvableError(f"the locked {package.filename} requires {spec}")


def without_secrets(build_dir: BuildDirectory) -> BuildDirectory:
    """Return the same directory for a downstream's tests, which did not ask for the recipe's secrets."""
    theirs = copy.copy(build_dir)
    theirs.variables = {name: value for name, value in build_dir.variables.items() if not is_secret(name)}
    return theirs


def package_in(packages: Packages, spec: str) -> Package:
    return next(each for each in packages if each.name == name_of(spec))


def beside_downstream(artifact: Artifact, downstream: Package) -> list[str]:
    """Return the specs that keep a downstream's tests to this very artifact."""
    # The workspace's own is tested in the environments that were locked for it.
    return [] if downstream.is_local else [artifact.exact_spec]


def _is_planned(package: Package, build_dir: BuildDirectory) -> bool:
    """Say whether it is another output of this job, which cannot be read yet and locks its own tests."""
    return package.is_local and not build_dir.resolver.artifact(package).path


def _lock_downstream(artifact: Artifact, spec: str, job: Job, build_dir: BuildDirectory) -> None:
    if not (together := with_downstream([artifact.exact_spec], spec, job, build_dir)):
        return
    package = package_in(together, spec)
    if _is_planned(package, build_dir):
        return
    beside, tests = beside_downstream(artifact, package), read_tests(build_dir.folders([package])[package])
    specs, tests = [exact_spec(package), *beside], tests.for_any_python() if beside else tests
    build_dir.resolver.solve("test", job.subdir, [*specs, *tests.requires_for_imports])
    for entry in tests.own_entries.values():
        entry_environments(specs, entry, job, build_dir)


def _downstream_environments(
    specs: Sequence[str], spec: str, job: Job, build_dir: BuildDirectory
) -> list[Packages]:
    if not (together := with_downstream(specs, spec, job, build_dir)):
        return []
    solutions, package = [together], package_in(together, spec)
    if _is_planned(package, build_dir):
        return solutions
    exact, tests = exact_spec(package), read_tests(build_dir.folders([package])[package])
    if not tests.entries:
        solutions.append(build_dir.resolver.solve("test", job.subdir, [exact, *tests.requires]))
    for entry in tests.own_entries.values():
        solutions += entry_environments([exact], entry, job, build_dir)
    return solutions

"""Has rattler-build run a recipe.yaml's tests, one at a time and each on its own locked packages."""

import shlex
import time
from collections.abc import Iterator, Sequence

from condabuild_tools.core import platforms
from condabuild_tools.core.job import Job
from condabuild_tools.core.package import Artifact, Package
from condabuild_tools.core.record import CheckResult
from condabuild_tools.core.specs import name_of
from condabuild_tools.solving.build_directory import BuildDirectory
from condabuild_tools.solving.rattler_build import RattlerBuild, RattlerBuildError
from condabuild_tools.solving.resolver import Packages
from condabuild_tools.testing.emulation import emulating
from condabuild_tools.testing.environments import entry_environments
from condabuild_tools.testing.package_tests import python_versions
from condabuild_tools.toolchain.driver.rattler_json import Test


def run(
    artifact: Artifact, entries: Sequence[Test], job: Job, build_dir: BuildDirectory
) -> Iterator[CheckResult]:
    filename, has_failed = artifact.package.filename, False
    for position, entry in enumerate(entries):
        if name := _name_of(entry, position):
            environments = entry_environments(artifact.exact_spec, entry, job, build_dir)
            if not environments:
                yield CheckResult(filename, name, "not run", "it cannot be installed with this package")
                continue
            build_dir.log(f"--- Testing {filename}: {name}")
            started = time.monotonic()
            if "downstream" in entry:
                # Asked for this entry alone, rattler-build would run only one of the other package's tests.
                other = next(each for each in environments[0] if each.name == name_of(entry["downstream"]))
                problem = _problem_in(other, None, environments, job, build_dir)
            else:
                problem = _problem_in(artifact.package, position, environments, job, build_dir)
            if problem and not has_failed:
                # rattler-build removes its own, and `recipes shell` is to enter one.
                build_dir.remove_test_prefix()
                build_dir.install(environments[0], build_dir.test_prefix(is_long=False), job.subdir)
                has_failed = True
            yield CheckResult(
                filename, name, "failed" if problem else "passed", problem, time.monotonic() - started
            )


def _name_of(entry: Test, position: int) -> str | None:
    """Return None for imports alone, which have been tried by now."""
    if "python" in entry:
        versions, has_pip_check = python_versions(entry["python"]), entry["python"].get("pip_check", True)
        if versions:
            return f"imports{' and pip check' if has_pip_check else ''} with python {', '.join(versions)}"
        return "pip check" if has_pip_check else None
    if "perl" in entry:
        return f"use {', '.join(entry['perl']['uses'])}"
    if "r" in entry:
        return f"library {', '.join(entry['r']['libraries'])}"
    if "ruby" in entry:
        return f"require {', '.join(entry['ruby']['requires'])}"
    return f"downstream {entry['downstream']}" if "downstream" in entry else f"script {position}"


def _problem_in(
    package: Package,
    position: int | None,
    environments: Sequence[Packages],
    job: Job,
    build_dir: BuildDirectory,
) -> str:
    """Run one of a package's tests, or all of them."""
    program = RattlerBuild(job, build_dir)
    # For tests it takes nothing from a package cache.
    offer = program.offer(environments, unpacked=False)
    # It makes its environments under TMPDIR.
    scratch = offer.folder / "tmp"
    scratch.mkdir()
    before_script = ":"
    if job.subdir != platforms.native():
        prefixes = f"{shlex.quote(str(scratch))}/.tmp*/test_*/test_{{,run_}}env"
        before_script = emulating(prefixes, job, build_dir)
    file = offer.channel / package.subdir / package.filename
    arguments = ["test", f"--package-file={file}", f"--output-dir={scratch}"]
    arguments += [] if position is None else [f"--test-index={position}"]
    try:
        program.run(arguments, offer, variables={"TMPDIR": str(scratch)}, before_script=before_script)
    except RattlerBuildError as error:
        return error.message
    finally:
        build_dir.services.discard(offer.folder)
    return ""

"""Makes and tries the wheels that a recipe asks for, once its conda packages have passed."""

import shutil
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from condabuild_tools.channels.wheel_file import check_wheel
from condabuild_tools.core import platforms
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.files import link_or_copy, replacing, sha256_of
from condabuild_tools.core.job import Job
from condabuild_tools.core.package import Artifact
from condabuild_tools.core.record import BuildRecord, CheckResult
from condabuild_tools.core.wheel import WHEELS, Wheel
from condabuild_tools.solving.build_directory import BuildDirectory
from condabuild_tools.testing.environments import run_environment
from condabuild_tools.testing.package_tests import read_tests
from condabuild_tools.wheels.build_wheel import make_wheel, python_tag
from condabuild_tools.wheels.check_wheel import bare_python, try_wheel
from condabuild_tools.wheels.layout import project_of, site_packages_paths, top_modules


def with_wheels(record: BuildRecord, job: Job, build_dir: BuildDirectory, *, test: bool) -> BuildRecord:
    chosen = [
        each
        for each in record.artifacts
        if any(fnmatchcase(each.name, pattern) for pattern in job.wheel.outputs)
        and site_packages_paths(build_dir.unpacked(each))
    ]
    if not chosen:
        raise RecipesError(
            "the recipe asks for a wheel, but none of its packages has files in site-packages",
            hint="Install into $SP_DIR, or fix `extra: recipes: wheel:`.",
        )
    for artifact in chosen:
        installed = _InstalledPackage(artifact, job, build_dir)
        wheels = [installed.wheel(variant) for variant in job.wheel_variants]
        tests = (*record.tests, *installed.trials(wheels, test=test))
        record = replace(record, tests=tests, wheels=(*record.wheels, *wheels))
    return record


class _InstalledPackage:
    """One package with its run requirements, which supply the libraries to embed."""

    def __init__(self, artifact: Artifact, job: Job, build_dir: BuildDirectory) -> None:
        self._artifact, self._job, self._build_dir = artifact, job, build_dir
        self._packages = run_environment(artifact, job, build_dir)
        if not any(each.name == "python" for each in self._packages):
            raise RecipesError(f"a wheel of {artifact.name} needs python among its run requirements")
        self._prefix = build_dir.test_prefix(is_long=False)
        build_dir.remove_test_prefix()
        build_dir.install(self._packages, self._prefix, job.subdir)
        ours = (build_dir.resolver.artifact(each) for each in self._packages if each.is_local)
        self._family = {project_of(each, build_dir.unpacked(each)): each for each in ours}

    def wheel(self, variant: str) -> Wheel:
        """It is kept beside its package in the build cache, so that its name keeps its bytes."""
        artifact, build_dir = self._artifact, self._build_dir
        project = project_of(artifact, build_dir.unpacked(artifact))
        kept = self._beside(artifact, variant, project)
        if kept is None or not _is_whole(kept):
            build_dir.log(f"--- Making the {variant} wheel of {artifact.name}")
            made = make_wheel(
                artifact, self._job, variant, self._family, self._packages, self._prefix, build_dir
            )
            check_wheel(build_dir.inside(made))
            kept = _folder(artifact, variant, project) / made.name
            with replacing(kept) as partial:
                shutil.move(made, partial)
        return Wheel(kept, sha256_of(kept))

    def trials(self, wheels: Sequence[Wheel], *, test: bool) -> Iterator[CheckResult]:
        if not test or self._job.subdir != platforms.native():
            reason = "it is for another platform" if test else "--no-test"
            yield from (CheckResult(each.path.name, "pip install", "not run", reason) for each in wheels)
            return
        build_dir, unpacked = self._build_dir, self._build_dir.unpacked(self._artifact)
        python = bare_python(self._packages, self._prefix, build_dir)
        imports = read_tests(unpacked).imports or top_modules(unpacked)
        for wheel in wheels:
            beside = {name: self._beside(each, wheel.variant, name) for name, each in self._family.items()}
            family = {name: path and self._within_reach(path) for name, path in beside.items()}
            # A job that variants share has only the first one's dependencies at hand.
            has_dependencies = wheel.variant == self._job.variant
            yield from try_wheel(
                wheel.project, family, imports, python, build_dir, has_dependencies=has_dependencies
            )

    def _beside(self, artifact: Artifact, variant: str, project: str) -> Path | None:
        tags = (f"-{python_tag(self._prefix)}-", "-abi3-", "-py3-none-")
        files = sorted(_folder(artifact, variant, project).glob("*.whl"))
        return next((file for file in files if any(tag in file.name for tag in tags)), None)

    def _within_reach(self, wheel: Path) -> Path:
        if not self._build_dir.services.sandboxed:
            return wheel
        copy = self._build_dir.inside(self._build_dir.folder / "wheel_copies" / wheel.name)
        link_or_copy(wheel, copy, copy=True)
        return copy


def _folder(artifact: Artifact, variant: str, project: str) -> Path:
    assert artifact.path
    return artifact.path.parent.parent / WHEELS / variant / project


def _is_whole(wheel: Path) -> bool:
    try:
        check_wheel(wheel)
    except RecipesError:
        return False
    return True

"""Installs exactly one package file, first with only its run requirements, and runs its tests."""

import os
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from condabuild_tools.core import platforms
from condabuild_tools.core.files import remove
from condabuild_tools.core.job import Job
from condabuild_tools.core.package import Artifact, Package
from condabuild_tools.core.record import CheckResult
from condabuild_tools.solving.build_directory import ON_WINDOWS, BuildDirectory
from condabuild_tools.solving.virtual_packages import has_gpu
from condabuild_tools.testing.emulation import emulate, emulator_for
from condabuild_tools.testing.package_tests import Script, read_tests

# A module that calls sys.exit(0) while it is imported has not been imported.
_IMPORTED = 86
_LIBRARY_SUFFIXES = {"linux": ".so", "osx": ".dylib", "win": ".dll"}


def can_run(subdir: str) -> bool:
    return subdir == platforms.native() or emulator_for(subdir) is not None


class FreshTest:
    def __init__(self, artifact: Artifact, job: Job, build_dir: BuildDirectory) -> None:
        self._artifact = artifact
        self._job = job
        self._build_dir = build_dir
        self._name = artifact.package.filename
        self._tests = read_tests(build_dir.unpacked(artifact))
        self._alone, self._with_tools = build_dir.resolver.solve_tests(artifact, self._tests.requires)
        self.prefix = build_dir.folder / "test_env"

    def install(self) -> None:
        """Leaves `prefix` holding the package and only its run requirements."""
        remove(self.prefix)
        self._build_dir.log(f"--- Installing {self._name} with only its run requirements")
        self._build_dir.install(self._alone, self.prefix, self._job.subdir)

    def run(self) -> Iterator[CheckResult]:
        """Call `install` first."""
        tests, subdir = self._tests, self._job.subdir
        gpu_tests = [
            Script(f"GPU: {command}", command, tests.files)
            for pattern, commands in self._job.gpu_tests.items()
            for command in commands
            if fnmatchcase(self._artifact.name, pattern)
        ]
        if not (tests.imports or tests.scripts or gpu_tests or tests.unsupported):
            yield CheckResult(self._name, "install", "untested", "it installs, but has no tests")
            return
        if not can_run(subdir):
            yield CheckResult(
                self._name, "tests", "not run", f"{subdir} does not run here, and there is no qemu"
            )
            return
        self._make_runnable()
        imports = [self._check(f"import {module}", self._importing(module)) for module in tests.imports]
        yield from imports
        if any(result.outcome == "failed" for result in imports):
            return
        scripts = [*tests.scripts, *(gpu_tests if has_gpu() else ())]
        if scripts and tests.requires:
            self._build_dir.install(self._with_tools, self.prefix, subdir)
            self._make_runnable()
        yield from (self._check(script.name, self._running(script)) for script in scripts)
        for script in () if has_gpu() else gpu_tests:
            yield CheckResult(self._name, script.name, "not run", "this machine has no GPU")
        for kind in tests.unsupported:
            yield CheckResult(self._name, kind, "not run", "`recipes` does not run this kind of test")

    def _make_runnable(self) -> None:
        if self._job.subdir != platforms.native():
            emulate(self.prefix, self._job.subdir, dict(self._job.virtual_packages), self._build_dir)

    def _check(self, name: str, problem_of: Callable[[], str | None]) -> CheckResult:
        self._build_dir.log(f"--- Testing {self._name}: {name}")
        started = time.monotonic()
        problem = problem_of()
        return CheckResult(
            self._name, name, "failed" if problem else "passed", problem or "", time.monotonic() - started
        )

    def _importing(self, module: str) -> Callable[[], str | None]:
        def problem() -> str | None:
            if not _version_of("python", self._alone):
                return "python is not among its run requirements"
            status = self._execute(
                f'"{self._python}" -s -c "import {module}; raise SystemExit({_IMPORTED})"', None
            )
            if status == 0:
                return "the module ended the process while it was imported"
            return None if status == _IMPORTED else "with only the run requirements installed"

        return problem

    def _running(self, script: Script) -> Callable[[], str | None]:
        return lambda: (
            f"exit status {status}" if (status := self._execute(script.text, script.files)) else None
        )

    @property
    def _python(self) -> Path:
        return self.prefix / ("python.exe" if ON_WINDOWS else "bin/python")

    def _execute(self, text: str, files: Path | None) -> int:
        folder = self._build_dir.inside(self._build_dir.folder / "test_tmp")
        remove(folder)
        if files:
            shutil.copytree(self._build_dir.inside(files), folder, symlinks=True)
        folder.mkdir(exist_ok=True)
        return self._build_dir.run_activated(text, self.prefix, cwd=folder, variables=self._variables(folder))

    def _variables(self, folder: Path) -> dict[str, str]:
        """Those that conda-build gives a test."""
        job, index = self._job, self._artifact.index
        single = {
            key: values[0]
            for key, values in job.config.items()
            if isinstance(values, list) and len(values) == 1
        }
        pins = {
            key: value
            for key, value in {**single, **job.pins}.items()
            if isinstance(value, str) and key.islower()
        }
        variables = {
            **pins,
            "CONDA_BUILD": "1",
            "CONDA_BUILD_STATE": "TEST",
            "PYTHONNOUSERSITE": "1",
            "PREFIX": str(self.prefix),
            "SRC_DIR": str(folder),
            "RECIPE_DIR": str(self._build_dir.unpacked(self._artifact) / "info" / "recipe"),
            "PKG_NAME": index["name"],
            "PKG_VERSION": index["version"],
            "PKG_BUILDNUM": str(index.get("build_number", 0)),
            "PKG_BUILD_STRING": index["build"],
            "SHLIB_EXT": _LIBRARY_SUFFIXES[platforms.system_of(job.subdir)],
            "SUBDIR": job.subdir,
            "ARCH": job.subdir.partition("-")[2],
            "target_platform": job.subdir,
            "build_platform": platforms.native(),
            "CPU_COUNT": self._build_dir.variables.get("CPU_COUNT", str(os.cpu_count())),
            "PKG_CONFIG_PATH": str(self.prefix / "lib" / "pkgconfig"),
        }
        if ON_WINDOWS:
            library = self.prefix / "Library"
            variables |= {"LIBRARY_PREFIX": str(library), "SCRIPTS": str(self.prefix / "Scripts")}
            variables |= {
                f"LIBRARY_{kind[:3].upper()}": str(library / kind) for kind in ("bin", "include", "lib")
            }
        if python := _version_of("python", self._with_tools):
            minor = ".".join(python.split(".")[:2])
            library = self.prefix / ("Lib" if ON_WINDOWS else f"lib/python{minor}")
            variables |= {"PYTHON": str(self._python), "PY_VER": minor, "CONDA_PY": minor.replace(".", "")}
            variables |= {"STDLIB_DIR": str(library), "SP_DIR": str(library / "site-packages")}
        if _version_of("r-base", self._with_tools):
            variables["R"] = str(self.prefix / "bin" / "R")
        if _version_of("perl", self._with_tools):
            variables["PERL"] = str(self.prefix / "bin" / "perl")
        return variables


def _version_of(name: str, packages: Sequence[Package]) -> str | None:
    return next((package.version for package in packages if package.name == name), None)

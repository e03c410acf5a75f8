"""Runs one package's imports and scripts in a job's test prefix, as conda-build would."""

import functools
import os
import shutil
import time
from collections.abc import Callable, Iterator, Mapping
from fnmatch import fnmatchcase
from pathlib import Path

from condabuild_tools.core import platforms
from condabuild_tools.core.archive import is_noarch_python
from condabuild_tools.core.files import confined, remove
from condabuild_tools.core.job import Job
from condabuild_tools.core.package import Package
from condabuild_tools.core.record import CheckResult
from condabuild_tools.solving.build_directory import BuildDirectory
from condabuild_tools.solving.resolver import Packages
from condabuild_tools.solving.virtual_packages import has_gpu
from condabuild_tools.testing.package_tests import read_tests
from condabuild_tools.testing.shell import Shell
from condabuild_tools.toolchain.environments import program_in

# A module that calls sys.exit(0) while it is imported has not been imported.
_IMPORTED = 86
NO_PYTHON = "python is not among its run requirements"
NO_GPU = "this machine has no GPU"

#: Runs one test, and says what is wrong.
Check = Callable[[], str | None]


class Runner:
    def __init__(
        self,
        package: Package,
        unpacked: Path,
        job: Job,
        build_dir: BuildDirectory,
        *,
        any_python: bool = False,
    ) -> None:
        """With `any_python`, the tests take whichever Python they are installed with."""
        self._job = job
        self._build_dir = build_dir
        self._name = package.filename
        self._unpacked = unpacked.resolve()
        self.tests = read_tests(unpacked).for_any_python() if any_python else read_tests(unpacked)
        self.gpu_tests = [
            command
            for pattern, commands in job.gpu_tests.items()
            for command in commands
            if fnmatchcase(package.name, pattern)
        ]
        is_for_windows = platforms.system_of(job.subdir) == "win"
        # rattler-build tests in a short prefix, so a recipe.yaml need not work in a long one.
        is_long = not (is_for_windows or (unpacked / "info/recipe/recipe.yaml").exists())
        self.prefix = build_dir.test_prefix(is_long=is_long)
        self._shell = Shell(self.prefix, job, build_dir)
        other_shells = "run_test.sh" if is_for_windows else "run_test.bat"
        self._scripts = [name for name in self.tests.scripts if name != other_shells]
        # Unmodified conda-build writes a Windows package's commands for bash, when it runs on Linux.
        self._misplaced = is_for_windows and self.tests.has_only_bash
        self.installed: Packages = ()
        self._folder = build_dir.folder / "test_tmp"
        self._variables: dict[str, str] = {}

    @property
    def has_tests(self) -> bool:
        """Whether it has tests of its own, and not only those of its downstreams."""
        scripts = self._scripts or self._misplaced
        return bool(self.tests.imports or scripts or self.tests.own_entries or self.gpu_tests)

    def untested(self) -> CheckResult:
        return CheckResult(self._name, "install", "untested", "it installs, but has no tests")

    def not_run(self, name: str, reason: str) -> CheckResult:
        return CheckResult(self._name, name, "not run", reason)

    def install(self, packages: Packages) -> bool:
        """Make the prefix hold these packages, and say whether that is possible."""
        if packages and packages == self.installed:
            # Looking for their folders would check each file of ours again.
            return True
        python = _python_in(packages)
        if not python and any(map(is_noarch_python, self._build_dir.folders(packages).values())):
            return False
        if not (self.installed and set(self.installed) <= set(packages)):
            self._build_dir.remove_test_prefix()
        if python != _python_in(self.installed):
            self._variables = {}
        self._build_dir.install(packages, self.prefix, self._job.subdir)
        self.installed = packages
        return True

    def run_imports(self, detail: str) -> list[CheckResult]:
        """Import each module in a process of its own. `detail` describes a failure."""
        self._make_runnable()
        return [
            self._check(f"import {name}", functools.partial(self._import, name, detail))
            for name in self.tests.imports
        ]

    def run_scripts(self, solve: Callable[[], Packages]) -> Iterator[CheckResult]:
        """Run the scripts and GPU tests in one copy of the tests' files, in the environment `solve` gives."""
        on_gpu = {f"GPU: {command}": command for command in self.gpu_tests}
        names = [*self._scripts, *(on_gpu if has_gpu() else ())]
        if names and self.install(solve()):
            self._make_runnable()
            self._empty_folder(self.tests.files)
            for name in names:
                if name not in on_gpu and (obstacle := self._shell.obstacle_to(self._folder / name)):
                    yield self.not_run(name, obstacle)
                    continue
                text = on_gpu.get(name) or self._shell.command_for(self._folder / name)
                yield self._check(name, functools.partial(self._run_script, text))
        else:
            yield from (self.not_run(name, NO_PYTHON) for name in names)
        yield from (self.not_run(name, NO_GPU) for name in on_gpu if name not in names)
        if self._misplaced:
            yield self.not_run("run_test.sh", "it is for bash, and the test is for Windows")

    def run_text(
        self, name: str, text: str, suffix: str, files: Path | None, variables: Mapping[str, str]
    ) -> CheckResult:
        """Run a script as a test of what is installed, in a copy of the installed folder `files`."""
        self._empty_folder(None)
        if files and files.is_dir():
            shutil.copytree(confined(files, self.prefix), self._folder, symlinks=True, dirs_exist_ok=True)
        script = self._build_dir.inside(self._folder / f"recipes_test{suffix}")
        script.write_text(text, encoding="utf-8")
        if obstacle := self._shell.obstacle_to(script):
            return self.not_run(name, obstacle)
        return self._check(name, lambda: self._run_script(self._shell.command_for(script), variables))

    def _make_runnable(self) -> None:
        if self.installed:
            self._shell.make_runnable()

    def _check(self, name: str, problem_of: Check) -> CheckResult:
        self._build_dir.log(f"--- Testing {self._name}: {name}")
        started = time.monotonic()
        problem = problem_of()
        return CheckResult(
            self._name, name, "failed" if problem else "passed", problem or "", time.monotonic() - started
        )

    def _import(self, module: str, detail: str) -> str | None:
        if not _python_in(self.installed):
            return NO_PYTHON
        self._empty_folder(None)
        status = self._execute(f'{self._shell.python} -s -c "import {module}; raise SystemExit({_IMPORTED})"')
        if status == 0:
            return "the module ended the process while it was imported"
        return None if status == _IMPORTED else detail

    def _run_script(self, text: str, variables: Mapping[str, str] | None = None) -> str | None:
        if status := self._execute(text, variables):
            return f"exit status {status}"
        return "it wrote the file TEST_FAILED" if (self._folder / "TEST_FAILED").exists() else None

    def _empty_folder(self, files: Path | None) -> None:
        remove(self._build_dir.inside(self._folder))
        if files:
            shutil.copytree(confined(files, self._unpacked), self._folder, symlinks=True)
        self._folder.mkdir(exist_ok=True)

    def _execute(self, text: str, variables: Mapping[str, str] | None = None) -> int:
        self._variables = self._variables or self._ask_for_variables()
        return self._shell.run(text, cwd=self._folder, variables={**self._variables, **(variables or {})})

    def _ask_for_variables(self) -> dict[str, str]:
        """Return those that conda-build gives this package's tests, and its `conda` command."""
        build_dir, services = self._build_dir, self._build_dir.services
        arguments = {
            "package": self._unpacked,
            "prefix": self.prefix,
            "folder": build_dir.folder,
            "subdir": self._job.subdir,
            "build_subdir": platforms.native(),
        }
        with services.driver.task(
            "test_variables",
            arguments,
            folder=build_dir.folder,
            variables=build_dir.variables,
            log=build_dir.log,
            handlers={},
            sandbox=services.sandbox and services.sandbox.reading(self._unpacked),
        ) as task:
            variables: dict[str, str] = task.run_to_end()
        toolchain = services.driver.prefix
        path = build_dir.variables.get("PATH", os.environ["PATH"])
        variables["PATH"] = os.pathsep.join([str(toolchain / "condabin"), path])
        variables["CONDA_EXE"] = str(program_in(toolchain, "conda"))
        variables["CONDA_PYTHON_EXE"] = str(program_in(toolchain, "python"))
        # As in the build, the variant's `env` has the last word.
        return variables | dict(self._job.env)


def _python_in(packages: Packages) -> str | None:
    return next((package.version for package in packages if package.name == "python"), None)

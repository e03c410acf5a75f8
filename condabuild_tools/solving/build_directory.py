"""A job's build directory: installs environments in it and runs scripts there."""

import os
import shlex
import shutil
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, field
from pathlib import Path
from subprocess import CompletedProcess

from condabuild_tools.containers.container import BASH, Container
from condabuild_tools.core import archive, batch, platforms, process
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.files import confined, remove, write_json
from condabuild_tools.core.package import Artifact, Package
from condabuild_tools.solving import link_scripts
from condabuild_tools.solving.activation import activation
from condabuild_tools.solving.borrowed_packages import BorrowedPackages
from condabuild_tools.solving.resolver import Resolver
from condabuild_tools.solving.services import Services
from condabuild_tools.toolchain import packages as package_files
from condabuild_tools.toolchain import script_environment
from condabuild_tools.toolchain.script_environment import ON_WINDOWS, SCRIPT_SUFFIX

TEST_PREFIX = "_test_env"
#: That of conda-build's test prefix: just short of the placeholder that packages are built with.
_LONG_PREFIX = 253


@dataclass
class BuildDirectory:
    services: Services
    resolver: Resolver
    folder: Path
    log: process.Log
    #: What scripts get beyond the allow-list.
    variables: dict[str, str] = field(default_factory=dict)
    #: Outside the folder, what the sandbox lets scripts read.
    readable: tuple[Path, ...] = ()
    #: Where scripts run at present. The engines themselves always run on the machine.
    container: Container | None = None

    def __post_init__(self) -> None:
        self.borrowed = BorrowedPackages(self.services, self.folder)

    def use_container(self, container: Container | None) -> None:
        self.container = container
        if container:
            # The machine's folders stay on it for the engines.
            self.variables["PATH"] = f"{container.path}:{self.variables.get('PATH', os.environ['PATH'])}"

    def launcher(self) -> list[str]:
        """Return the words that put a command into the container, if there is one."""
        if not self.container:
            return []
        compiler_cache = self.services.cache.compiler
        compiler_cache.mkdir(parents=True, exist_ok=True)
        return self.container.launcher([self.folder, compiler_cache])

    def inside(self, path: str | Path) -> Path:
        return confined(Path(path), self.folder)

    def unpacked(self, artifact: Artifact) -> Path:
        assert artifact.path
        folder = self.folder / "unpacked" / f"{archive.stem(artifact.path.name)}-{artifact.sha256[:16]}"
        return package_files.unpack_file(artifact.path, artifact.sha256, self.inside(folder))

    def download(self, packages: Sequence[Package]) -> dict[Package, Path]:
        return self.borrowed.folders([each for each in packages if not each.is_local])

    def folders(self, packages: Sequence[Package]) -> dict[Package, Path]:
        """Return where each package is unpacked, be it from a channel or from the workspace."""
        local = {each: self.unpacked(self.resolver.artifact(each)) for each in packages if each.is_local}
        return self.download(packages) | local

    def test_prefix(self, *, is_long: bool) -> Path:
        prefix = self.folder / TEST_PREFIX
        if ON_WINDOWS or not is_long or len(str(prefix)) >= _LONG_PREFIX:
            return prefix
        return Path(f"{prefix}{'_placehold' * _LONG_PREFIX}"[:_LONG_PREFIX])

    def remove_test_prefix(self) -> None:
        for prefix in self.folder.glob(f"{TEST_PREFIX}*"):
            remove(prefix)

    def install(self, packages: Sequence[Package], prefix: Path, subdir: str) -> dict[Package, Path]:
        """Make `prefix` hold exactly these. Returns where each is unpacked."""
        folders = self.folders(packages)
        new = {
            p for p in packages if not (prefix / "conda-meta" / f"{archive.stem(p.filename)}.json").exists()
        }
        self.inside(prefix).mkdir(parents=True, exist_ok=True)
        if packages and not new:
            return folders
        # The environment's records name this folder as the source of its files.
        sources = Path(tempfile.mkdtemp(prefix=".packages-", dir=self.folder))
        scripted = new if subdir == platforms.native() else set()
        for package in filter(scripted.__contains__, link_scripts.with_script("pre-link", folders)):
            # The script may change its package, which other jobs share.
            folders[package] = shutil.copytree(folders[package], sources / package.name, symlinks=True)
            self._run_link_script(package, "pre-link", folders[package], prefix)
        if self.services.sandboxed:
            self._link_in_sandbox(folders, prefix, subdir, sources)
        else:
            package_files.link(folders, prefix, subdir, sources=sources)
        for names, paths in package_files.shared_paths(folders, prefix).items():
            named = paths[0] + (f" and {len(paths) - 1} more" if paths[1:] else "")
            self.log(f"warning: {' and '.join(names)} each have {named}; only one copy is installed")
        for package in filter(scripted.__contains__, link_scripts.with_script("post-link", folders)):
            self._run_link_script(package, "post-link", folders[package], prefix)
        return folders

    def _link_in_sandbox(
        self, folders: dict[Package, Path], prefix: Path, subdir: str, sources: Path
    ) -> None:
        """Link packages from inside the sandbox, where a symlink that the recipe planted is harmless."""
        sandbox, ours = self.services.sandbox, Path(package_files.__file__).parents[1]
        assert sandbox
        order = self.folder / "link.json"
        entries = [[astuple(each), at.resolve()] for each, at in folders.items()]
        write_json(order, [entries, prefix, subdir, sources])
        libraries = [entry for entry in sys.path if Path(entry).name in ("site-packages", "dist-packages")]
        python = map(Path, (sys.prefix, sys.base_prefix, *libraries))
        command = [sys.executable, "-m", package_files.__name__, str(order)]
        confined_command = sandbox.reading(*python, ours, self.services.cache.packages.resolve()).wrap(
            command, self.folder
        )
        env = {"PYTHONPATH": os.pathsep.join([str(ours.parent), *libraries]), "PYTHONSAFEPATH": "1"}
        if process.run(confined_command, env=env, cwd=self.folder, log=self.log):
            raise RecipesError(f"cannot install into {prefix.name[:12]} in the sandbox")

    def run(self, command: Sequence[str | Path], *, cwd: Path, variables: Mapping[str, str]) -> int:
        return process.run(self._confined(command), env=self._environment(variables), cwd=cwd, log=self.log)

    def capture(self, command: Sequence[str], *, variables: Mapping[str, str]) -> CompletedProcess[str]:
        return process.capture(self._confined(command), env=self._environment(variables), cwd=self.folder)

    def _environment(self, variables: Mapping[str, str]) -> dict[str, str]:
        home = self.folder / "home"
        home.mkdir(exist_ok=True)
        return {**script_environment.allowed(), "HOME": str(home), **self.variables, **variables}

    def _confined(self, command: Sequence[str | Path]) -> Sequence[str | Path]:
        sandbox = self.services.sandbox
        return sandbox.reading(*self.readable).wrap(command, self.folder) if sandbox else command

    def run_activated(self, script: str, prefix: Path, *, cwd: Path, variables: Mapping[str, str]) -> int:
        """Run text for this machine's shell in an environment. Under bash it stops at a failing line."""
        file = self.inside(self.folder / f"run{SCRIPT_SUFFIX}")
        text = f"{activation([prefix])}{script}\n"
        if ON_WINDOWS:
            batch.write_script(file, batch.as_program(text))
        else:
            file.write_text(text, encoding="utf-8")
        command = [*self.launcher(), BASH, "-e", str(file)] if self.container else shell_command(file)
        return self.run(command, cwd=cwd, variables=variables)

    def _run_link_script(self, package: Package, action: str, folder: Path, prefix: Path) -> None:
        root = folder if action == "pre-link" else prefix
        script = link_scripts.script_of(package, action, root)
        variables = link_scripts.variables_for(package, folder, prefix, self.services.driver.prefix)
        if action == "pre-link":
            variables["SOURCE_DIR"] = str(folder)
        text = f'call "{script}"' if ON_WINDOWS else f"set +e; . {shlex.quote(str(script))}"
        status = self.run_activated(text, prefix, cwd=script.parent, variables=variables)
        messages = self.inside(prefix / ".messages.txt")
        said = messages.read_text(errors="replace").strip() if messages.exists() else ""
        messages.unlink(missing_ok=True)
        for line in said.splitlines():
            self.log(line)
        if status:
            raise RecipesError(
                f"the {action} script of {package.name} failed with status {status}\n{said}".strip()
            )


def shell_command(script: Path) -> list[str | Path]:
    return ["cmd.exe", "/d", "/c", script] if ON_WINDOWS else [shutil.which("bash") or "bash", "-e", script]

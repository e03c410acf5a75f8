"""A job's build directory: installs environments in it and runs scripts there."""

import os
import shutil
import sys
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, field
from pathlib import Path

from condabuild_tools.core import archive, platforms, process
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.files import confined, write_json
from condabuild_tools.core.package import Artifact, Package
from condabuild_tools.solving.activation import activation
from condabuild_tools.solving.resolver import Resolver
from condabuild_tools.solving.services import Services
from condabuild_tools.toolchain import packages as package_files
from condabuild_tools.toolchain import script_environment

ON_WINDOWS = sys.platform == "win32"
SCRIPT_SUFFIX = ".bat" if ON_WINDOWS else ".sh"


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

    def inside(self, path: str | Path) -> Path:
        return confined(Path(path), self.folder)

    def unpacked(self, artifact: Artifact) -> Path:
        assert artifact.path
        folder = self.folder / "unpacked" / f"{archive.stem(artifact.path.name)}-{artifact.sha256[:16]}"
        return package_files.unpack_file(artifact.path, artifact.sha256, self.inside(folder))

    def download(self, packages: Sequence[Package]) -> dict[Package, Path]:
        urls = {each: self.services.index.url_of(each) for each in packages if not each.is_local}
        return self.services.packages.unpacked(urls, f"Downloading {len(urls)} packages")

    def install(self, packages: Sequence[Package], prefix: Path, subdir: str) -> dict[Package, Path]:
        """Make `prefix` hold exactly these. Returns where each is unpacked."""
        folders = self.download(packages)
        folders |= {each: self.unpacked(self.resolver.artifact(each)) for each in packages if each.is_local}
        new = [
            p for p in packages if not (prefix / "conda-meta" / f"{archive.stem(p.filename)}.json").exists()
        ]
        self.inside(prefix).mkdir(parents=True, exist_ok=True)
        if (new or not packages) and self.services.sandboxed:
            self._link_in_sandbox(folders, prefix, subdir)
        elif new or not packages:
            package_files.link(folders, prefix, subdir)
        if subdir == platforms.native():
            self._run_post_link_scripts(new, prefix, folders)
        return folders

    def _link_in_sandbox(self, folders: dict[Package, Path], prefix: Path, subdir: str) -> None:
        """Link packages from inside the sandbox, where a symlink that the recipe planted is harmless."""
        sandbox, ours = self.services.sandbox, Path(package_files.__file__).parents[1]
        assert sandbox
        order = self.folder / "link.json"
        write_json(order, [[[astuple(each), at.resolve()] for each, at in folders.items()], prefix, subdir])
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
        home = self.folder / "home"
        home.mkdir(exist_ok=True)
        env = {**script_environment.allowed(), "HOME": str(home), **self.variables, **variables}
        if sandbox := self.services.sandbox:
            command = sandbox.reading(*self.readable).wrap(command, self.folder)
        return process.run(command, env=env, cwd=cwd, log=self.log)

    def run_activated(self, script: str, prefix: Path, *, cwd: Path, variables: Mapping[str, str]) -> int:
        """Run shell text, which stops at its first failing line, in an environment."""
        file = self.inside(self.folder / f"run{SCRIPT_SUFFIX}")
        file.write_text(activation([prefix]) + script + "\n", encoding="utf-8")
        return self.run(shell_command(file), cwd=cwd, variables=variables)

    def _run_post_link_scripts(
        self, packages: Sequence[Package], prefix: Path, folders: dict[Package, Path]
    ) -> None:
        """Run the packages' post-link scripts. py-rattler would hand them our whole environment."""
        scripts = prefix / ("Scripts" if ON_WINDOWS else "bin")
        for package in packages:
            script = scripts / f".{package.name}-post-link{SCRIPT_SUFFIX}"
            if script.exists():
                index = archive.read_unpacked_index(folders[package])
                variables = {
                    "PREFIX": str(prefix),
                    "PKG_NAME": package.name,
                    "PKG_VERSION": package.version,
                    "PKG_BUILDNUM": str(index.get("build_number", 0)),
                }
                text = f'call "{script}"' if ON_WINDOWS else f'set +e; . "{script}"'
                if status := self.run_activated(text, prefix, cwd=prefix, variables=variables):
                    raise RecipesError(f"the post-link script of {package.name} failed with status {status}")


def shell_command(script: Path) -> list[str | Path]:
    return ["cmd.exe", "/d", "/c", script] if ON_WINDOWS else [shutil.which("bash") or "bash", "-e", script]

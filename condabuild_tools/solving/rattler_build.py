"""Runs rattler-build in a job's folder, on the packages that it is offered and no others."""

import itertools
import os
import re
from collections import Counter, deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from condabuild_tools.core import archive
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.files import link_folder, write_json
from condabuild_tools.core.job import Job
from condabuild_tools.core.package import Artifact
from condabuild_tools.solving.build_directory import BuildDirectory
from condabuild_tools.solving.job_channels import add_files, locked_records, workspace_records, write_index
from condabuild_tools.solving.resolver import Packages
from condabuild_tools.solving.script_hook import write_hook
from condabuild_tools.solving.solver import local_record
from condabuild_tools.solving.virtual_packages import override_variables
from condabuild_tools.toolchain import script_environment
from condabuild_tools.toolchain.driver import rattler_cli
from condabuild_tools.toolchain.driver.rattler_json import Output
from condabuild_tools.toolchain.environments import program_in
from condabuild_tools.toolchain.script_environment import ON_WINDOWS

_LINES_OF_AN_ERROR = 200


class RattlerBuildError(RecipesError):
    """The message is rattler-build's own."""


class ScriptFailedError(RattlerBuildError):
    """The message is the script's exit status."""


@dataclass(frozen=True)
class Offer:
    """A folder that holds a channel, and a package cache with that channel's packages."""

    folder: Path
    #: The entries of our own cache that it points to.
    unpacked: tuple[Path, ...]

    @property
    def channel(self) -> Path:
        return self.folder / "channel"


class RattlerBuild:
    def __init__(self, job: Job, build_dir: BuildDirectory) -> None:
        self._job = job
        self._build_dir = build_dir
        self._prefix = build_dir.services.driver.prefix
        self._program = program_in(self._prefix, "rattler-build")

    def recipe_arguments(self, recipe: Path, pins: Mapping[str, object]) -> list[str]:
        file = self._build_dir.folder / "pins.yaml"
        write_json(file, pins)
        return rattler_cli.recipe_arguments(recipe, file, self._job.subdir, self._job.build_subdir)

    def render(self, recipe: Path, pins: Mapping[str, object], channels: Sequence[Path] = ()) -> list[Output]:
        """Return the outputs in the order of building. With `channels`, their environments are solved."""
        folder = self._build_dir.folder
        command = [str(self._program), *self.recipe_arguments(recipe, pins), "--render-only"]
        (folder / "solving").mkdir(exist_ok=True)
        command += [f"--output-dir={folder / 'solving'}"]
        variables = self._variables(folder / "solving")
        if channels:
            command += ["--with-solve", *(f"--channel={channel.as_uri()}" for channel in channels)]
        variables |= rattler_cli.without_certificates(recipe, pins, self._build_dir.variables)
        done = self._build_dir.capture(command, variables=variables)
        if done.returncode:
            raise RattlerBuildError(rattler_cli.cause_in(done.stderr))
        return rattler_cli.outputs_in(done.stdout)

    def offer(
        self, environments: Sequence[Packages], *, unpacked: bool, listing: Sequence[Artifact] = ()
    ) -> Offer:
        """Offer the packages of these environments: as files, or where possible `unpacked` in our cache.

        The index has the packages of `listing` as well, but they cannot be installed.
        """
        build_dir = self._build_dir
        # Not a random name, since packages record it.
        names = (build_dir.folder / f"offer-{number}" for number in itertools.count())
        folder = next(each for each in names if not os.path.lexists(each))
        folder.mkdir()
        records = locked_records(environments, build_dir) | workspace_records(environments, build_dir)
        # Its cache knows a package by its filename, which one for another platform or of ours can share.
        everything = {*records, *(artifact.package for artifact in build_dir.resolver.local)}
        stems = Counter(archive.stem(package.filename) for package in everything)
        linked = [p for p in records if unpacked and not p.is_local and stems[archive.stem(p.filename)] == 1]
        places = {package: place.resolve() for package, place in build_dir.download(linked).items()}
        (folder / "pkgs").mkdir()
        for package, place in places.items():
            link_folder(place, folder / "pkgs" / archive.stem(package.filename))
            records[package]["run_exports"] = build_dir.resolver.run_exports(package)
        offer = Offer(folder, tuple(places.values()))
        offered = {package.filename for package in records}
        listed = {a.package: local_record(a) for a in listing if a.package.filename not in offered}
        write_index(offer.channel, listed | records, (self._job.subdir, self._job.build_subdir))
        add_files(offer.channel, list(records.keys() - places.keys()), build_dir)
        return offer

    def run(
        self,
        arguments: Sequence[str],
        offer: Offer,
        *,
        variables: Mapping[str, str],
        before_script: str = ":",
    ) -> None:
        """Run a command of rattler-build's, and raise its error. Its scripts get `variables` as well.

        The shell text `before_script` runs each time that an environment is ready for a script.
        """
        build_dir = self._build_dir
        own = {**self._variables(offer.folder), **variables}
        if not ON_WINDOWS:
            given = {**script_environment.allowed(), **build_dir.variables, **variables}
            # The recipe itself hands on those of the user's variables that a script is to see.
            defaults = {name: value for name, value in given.items() if name not in self._job.passed_env}
            # rattler-build would give scripts the time of the build.
            time = {name: value for name, value in given.items() if name == "SOURCE_DATE_EPOCH"}
            write_hook(
                offer.folder / "bin",
                defaults=defaults,
                overrides={**time, **self._job.env},
                before_script=before_script,
                launcher=build_dir.launcher(),
                python=program_in(self._prefix, "python"),
            )
            own["PATH"] = f"{offer.folder / 'bin'}:{own['PATH']}"
        command = [str(self._program), *arguments, f"--channel={offer.channel.as_uri()}"]
        command += ["--log-style=simple", "--color=never"]
        last_lines: deque[str] = deque(maxlen=_LINES_OF_AN_ERROR)

        def log(line: str) -> None:
            build_dir.log(line)
            last_lines.append(line)

        running = replace(build_dir, log=log, readable=(*build_dir.readable, *offer.unpacked))
        if status := running.run(command, cwd=build_dir.folder, variables=own):
            text = "\n".join(["", *last_lines])
            if failed := re.search(r"Script failed with status (-?\d+)", text):
                raise ScriptFailedError(f"exit status {failed[1]}")
            is_explained = "\nError:" in text
            raise RattlerBuildError(
                rattler_cli.cause_in(text) if is_explained else f"rattler-build ended with status {status}"
            )

    def _variables(self, cache: Path) -> dict[str, str]:
        # A GPU counts only if declared, as in our own solves.
        variables = override_variables({"__cuda": "", **self._job.virtual_packages})
        path = self._build_dir.variables.get("PATH", os.environ["PATH"])
        return {
            **variables,
            "RATTLER_CACHE_DIR": str(cache),
            "PATH": os.pathsep.join([path, str(self._prefix / "bin")]),
        }

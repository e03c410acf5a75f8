"""conda-build's own command line, unmodified, on the job's locked packages."""

import contextlib
import os
import re
from collections.abc import Sequence
from pathlib import Path

from condabuild_tools.building.engines.engine import Engine, EngineOutput
from condabuild_tools.building.engines.mamba import MambaEngine
from condabuild_tools.building.prepare import PreparedJob
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.files import digest, link_or_copy, read_text, write_atomically, write_json
from condabuild_tools.core.git import git, link_tree
from condabuild_tools.core.job import Job
from condabuild_tools.core.lock import Lock
from condabuild_tools.core.recipe_source import urls_of
from condabuild_tools.fetching import downloads
from condabuild_tools.planning.recipe_text import with_items
from condabuild_tools.planning.sources import JobSources
from condabuild_tools.planning.staging import staged_folder, write_config
from condabuild_tools.solving.build_directory import BuildDirectory
from condabuild_tools.solving.job_channels import add_files, locked_records, workspace_records, write_index
from condabuild_tools.toolchain import script_environment
from condabuild_tools.toolchain.environments import CONDA_BUILD, Tool, program_in, provision

APPEND_FILE = "recipe_append.yaml"
CONDARC = {"solver": "libmamba", "channel_priority": "strict", "conda_build": {"pkg_format": "2"}}


def create(prepared: PreparedJob, build_dir: BuildDirectory) -> Engine:
    return StockEngine(prepared, build_dir, CONDA_BUILD, "conda-build")


class StockEngine:
    def __init__(self, prepared: PreparedJob, build_dir: BuildDirectory, tool: Tool, program: str) -> None:
        """`program`, which `tool` installs, takes conda-build's arguments."""
        self._prepared = prepared
        self._build_dir = build_dir
        self._tool = tool
        self._program = program

    def solve(self) -> Sequence[str]:
        """Have the `mamba` engine solve, because the command line can take no constraint."""
        with contextlib.closing(MambaEngine(self._prepared, self._build_dir)) as solving:
            return solving.solve()

    def build(self, lock: Lock) -> EngineOutput:
        build_dir, sources = self._build_dir, self._prepared.sources
        services, home = build_dir.services, build_dir.folder / "home"
        prefix = provision(self._tool, services.cache, services.report, services.toolchain_channel)
        write_json(home / ".condarc", CONDARC)
        sources.place(build_dir.folder)
        _seed_source_cache(self._prepared.job, build_dir, sources)
        _redirect_git(build_dir, sources.repositories, home / ".gitconfig")
        variables = script_environment.for_conda(home, build_dir.variables)
        del variables["CONDA_OFFLINE"]
        variables["PATH"] = os.pathsep.join([variables["PATH"], str(prefix / "bin")])
        program = program_in(prefix, self._program)
        if status := build_dir.run(
            [program, *self._arguments(lock)], cwd=build_dir.folder, variables=variables
        ):
            raise RecipesError(f"{self._program} failed (exit status {status})")
        return EngineOutput(needs_compressing=self._prepared.job.flags.zstd_compression_level is not None)

    def close(self) -> None:
        """Nothing runs between the steps."""

    def _arguments(self, lock: Lock) -> list[str | Path]:
        job, build_dir, folder = self._prepared.job, self._build_dir, self._build_dir.folder
        passed = sorted(build_dir.variables.keys() - {"PATH", "CPU_COUNT"})
        arguments: list[str | Path] = [
            staged_folder(folder, job.recipe_file),
            "--croot",
            folder,
            build_id_flag(job.subdir),
        ]
        arguments += ["--output-folder", folder / "output"]
        arguments += ["--override-channels", "-c", _write_locked_channel(job, build_dir, lock).as_uri()]
        arguments += ["--no-test", "--no-anaconda-upload", "--suppress-variables"]
        arguments += ["--exclusive-config-file", write_config(folder / "no_pins.yaml", {})]
        own = build_dir.inside(staged_folder(folder, job.recipe_file) / APPEND_FILE)
        arguments += ["--append-file", write_append_file(folder, own, passed)]
        if clobber := self._prepared.sources.clobber_file(folder):
            arguments += ["--clobber-file", clobber]
        if job.flags.error_overlinking:
            arguments.append("--error-overlinking")
        if job.flags.error_overdepending:
            arguments.append("--error-overdepending")
        if job.flags.zstd_compression_level is not None:
            # It lacks the levels below 1, so we compress afterwards, and its own pass is to be quick.
            arguments.append("--zstd-compression-level=1")
        return arguments


def build_id_flag(subdir: str) -> str:
    """Keep the time out of the build's paths. With no id, conda-build cannot relocate a Mach-O file."""
    return "--build-id-pat=build" if subdir.startswith("osx-") else "--no-build-id"


def write_append_file(folder: Path, own: Path, script_env: Sequence[str]) -> Path:
    """Write one that passes these variables on. conda-build reads only one, so it holds the `own` as well."""
    text = with_items(read_text(own) if own.is_file() else "", ("build", "script_env"), script_env)
    write_atomically(folder / "appended.yaml", text)
    return folder / "appended.yaml"


def _write_locked_channel(job: Job, build_dir: BuildDirectory, lock: Lock) -> Path:
    channel, environments = build_dir.folder / "channel", lock.solutions("build", "host")
    records = locked_records(environments, build_dir) | workspace_records(environments, build_dir)
    write_index(channel, records, (job.subdir, job.build_subdir))
    add_files(channel, list(records), build_dir)
    return channel


def _seed_source_cache(job: Job, build_dir: BuildDirectory, sources: JobSources) -> None:
    """Put each archive under the name that conda-build looks for, so that it downloads nothing."""
    for source in job.sources:
        if (hashes := downloads.hashes_of(source)) and "://" in "".join(urls_of(source)):
            file = sources.download(source)
            name = re.sub(
                r"(\.(?:tar\.)?[^.]+)$", rf"_{hashes[min(hashes)][:10]}\1", downloads.filename_of(source)
            )
            link_or_copy(file, build_dir.folder / "src_cache" / name, copy=build_dir.services.sandboxed)


def _redirect_git(build_dir: BuildDirectory, repositories: list[tuple[str, Path]], config: Path) -> None:
    """Have conda-build clone each git source and submodule from the job's own checkout of it."""
    if not repositories:
        return
    # The longest match wins, so this keeps a source that holds the job's folder from redirecting it too.
    settings = {f"url.{build_dir.folder}/.insteadOf": f"{build_dir.folder}/"}
    servers: dict[str, Path] = {}
    for url, checkout in repositories:
        server = servers.setdefault(url, checkout)
        settings[f"url.{server}.insteadOf"] = url
        if server != checkout:
            # One URL can be needed at several commits.
            git(
                "fetch",
                "--update-shallow",
                checkout,
                f"HEAD:refs/heads/also-{digest(checkout)[:12]}",
                cwd=server,
            )
        if (checkout / ".git" / "lfs" / "objects").exists():
            link_tree(checkout / ".git" / "lfs" / "objects", build_dir.folder / "lfs" / "objects", copy=False)
            settings |= {
                **build_dir.services.git.lfs_settings(),
                "lfs.storage": str(build_dir.folder / "lfs"),
            }
    for key, value in settings.items():
        git("config", "--file", config, key, value)

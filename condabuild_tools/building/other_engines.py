"""Unmodified conda-build, boa and rattler-build.

None of them can take a constraint or a lock, so each is shown one channel that holds the job's locked
packages and nothing else.
"""

import json
import os
import re
from pathlib import Path

from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.files import digest, link_or_copy, write_json
from condabuild_tools.core.git import git, link_tree
from condabuild_tools.core.job import Job
from condabuild_tools.core.lock import Lock
from condabuild_tools.core.package import Artifact
from condabuild_tools.core.specs import as_prefix, name_of
from condabuild_tools.fetching import downloads
from condabuild_tools.planning import v1_sources
from condabuild_tools.planning.sources import JobSources
from condabuild_tools.planning.staging import staged_folder, write_config
from condabuild_tools.solving.workbench import Workbench
from condabuild_tools.toolchain import script_environment
from condabuild_tools.toolchain.environments import BOA, program_in, provision

_CONDARC = {"solver": "libmamba", "channel_priority": "strict", "conda_build": {"pkg_format": "2"}}


def build_with_conda(engine: str, job: Job, bench: Workbench, sources: JobSources, lock: Lock) -> None:
    services, folder = bench.services, bench.folder
    is_boa = engine == "boa"
    prefix = (
        provision(BOA, services.cache, services.report, services.toolchain_channel)
        if is_boa
        else services.driver.prefix
    )
    home = folder / "home"
    write_json(home / ".condarc", _CONDARC)
    sources.place(folder)
    _seed_source_cache(job, bench, sources)
    _redirect_git(bench, sources.repositories, home / ".gitconfig")
    command: list[str | Path] = [program_in(prefix, "conda-mambabuild" if is_boa else "conda-build")]
    command += [staged_folder(folder, job.recipe), "--croot", folder, "--output-folder", folder / "output"]
    command += ["--override-channels", "-c", _locked_channel(job, bench, lock).as_uri(), "--no-build-id"]
    command += ["--no-test", "--no-anaconda-upload", "--suppress-variables"]
    command += ["--exclusive-config-file", write_config(folder / "no_pins.yaml", {})]
    passed = sorted(bench.variables.keys() - {"PATH", "CPU_COUNT"})
    command += ["--append-file", write_config(folder / "variables.yaml", {"build": {"script_env": passed}})]
    if clobber := sources.clobber_file(folder):
        command += ["--clobber-file", clobber]
    variables = script_environment.for_conda(home, bench.variables)
    del variables["CONDA_OFFLINE"]
    _run(command, bench, {**variables, "PATH": os.pathsep.join([variables["PATH"], str(prefix / "bin")])})


def resolve_v1(job: Job, bench: Workbench) -> None:
    """Solve what rattler-build will ask for, and describe its packages well enough to solve against."""
    resolver = bench.resolver
    for output in job.outputs:
        wanted = {role: [as_prefix(spec) for spec in specs] for role, specs in output.requirements.items()}
        depends, strong = list(wanted["run"]), list[str]()
        for role, subdir in (("build", job.build_subdir), ("host", job.subdir)):
            named = {name_of(spec) for spec in wanted[role]}
            for package in resolver.solve(role, subdir, [*wanted[role], *strong]):
                exports = resolver.run_exports(package) if package.name in named else {}
                strong += exports.get("strong", []) if role == "build" else []
                kinds = (
                    ["noarch"] if output.subdir == "noarch" else ["strong", "weak"][: 1 + (role == "host")]
                )
                depends += [spec for kind in kinds for spec in exports.get(kind, [])]
        index = {
            "name": output.name,
            "version": output.version,
            "build": output.build,
            "subdir": output.subdir,
        }
        planned = Artifact(
            {**index, "build_number": 0, "depends": sorted(set(depends))}, {"weak": wanted["run_exports"]}
        )
        resolver.set_outputs([*resolver.outputs, planned])
    for output, artifact in zip(job.outputs, resolver.outputs, strict=True):
        resolver.solve_tests(artifact, output.requirements["test"])


def build_with_rattler(job: Job, bench: Workbench, sources: JobSources, lock: Lock) -> None:
    folder, services = bench.folder, bench.services
    staged = staged_folder(folder, job.recipe)
    file = staged / "recipe.yaml"
    sources.place(folder)
    entries = sources.entries(folder)
    for position, entry in enumerate(entries):
        if downloads.urls_of(entry):
            path, _ = sources.handlers(folder)["download"](entry)
            entries[position] = {**entry, "url": Path(path).as_uri()}
    text = v1_sources.with_sources(file.read_text(encoding="utf-8"), entries, job.recipe_file.parent)
    file.write_text(text, encoding="utf-8")
    write_json(folder / "variants.yaml", job.config)
    configs = [path for path in (staged / "variants.yaml", folder / "variants.yaml") if path.exists()]
    command: list[str | Path] = [
        program_in(services.driver.prefix, "rattler-build"),
        "build",
        "--recipe",
        file,
    ]
    command += ["--ignore-recipe-variants", *(f"--variant-config={path}" for path in configs)]
    command += ["--target-platform", job.subdir, "--channel", _locked_channel(job, bench, lock).as_uri()]
    command += ["--output-dir", folder / "output", "--no-build-id", "--test=skip", "--package-format=conda"]
    # What it inherits is already only the allow-list.
    command += ["--env-isolation=none", "--log-style=simple", "--color=never"]
    overrides = {
        f"CONDA_OVERRIDE_{name[2:].upper()}": version for name, version in job.virtual_packages.items()
    }
    path = os.pathsep.join(
        [bench.variables.get("PATH", os.environ["PATH"]), str(services.driver.prefix / "bin")]
    )
    _run(command, bench, {**overrides, "RATTLER_CACHE_DIR": str(folder / "rattler"), "PATH": path})


def _run(command: list[str | Path], bench: Workbench, variables: dict[str, str]) -> None:
    if status := bench.run(command, cwd=bench.folder, variables=variables):
        raise RecipesError(f"{Path(command[0]).name} failed (exit status {status})")


def _locked_channel(job: Job, bench: Workbench, lock: Lock) -> Path:
    services, channel = bench.services, bench.folder / "channel"
    own = {artifact.name for artifact in bench.resolver.outputs}
    packages = [
        package
        for package in lock.packages("build", "host")
        if not (package.is_local and package.name in own)
    ]
    urls = {package: services.index.url_of(package) for package in packages if not package.is_local}
    files = services.packages.archives(urls, f"Downloading {len(urls)} package files")
    folders = bench.download(packages)
    indexes: dict[str, dict[str, dict[str, object]]] = {
        subdir: {"packages": {}, "packages.conda": {}} for subdir in ("noarch", job.subdir, job.build_subdir)
    }
    names = {package.name for package in packages}
    for package in packages:
        if package.is_local:
            artifact = bench.resolver.artifact(package)
            assert artifact.path
            files[package], record = artifact.path, dict(artifact.index)
        else:
            record = json.loads((folders[package] / "info" / "index.json").read_bytes())
            # The channel's index may have patched these, and the lock has already chosen the versions.
            record["depends"] = sorted({name_of(spec) for spec in record.get("depends", [])} & names)
            record["constrains"] = []
        record |= {
            "sha256" if len(package.hash) == 64 else "md5": package.hash,
            "size": files[package].stat().st_size,
        }
        section = "packages.conda" if package.filename.endswith(".conda") else "packages"
        indexes[package.subdir][section][package.filename] = record
        link_or_copy(files[package], channel / package.subdir / package.filename, copy=services.sandboxed)
    for subdir, index in indexes.items():
        write_json(channel / subdir / "repodata.json", {"info": {"subdir": subdir}, **index})
    return channel


def _seed_source_cache(job: Job, bench: Workbench, sources: JobSources) -> None:
    """Under the names that conda-build looks for, so that it downloads nothing."""
    for source in job.sources:
        if (hashes := downloads.hashes_of(source)) and "://" in "".join(downloads.urls_of(source)):
            file = sources.download(source)
            name = re.sub(
                r"(\.(?:tar\.)?[^.]+)$", rf"_{hashes[min(hashes)][:10]}\1", downloads.filename_of(source)
            )
            link_or_copy(file, bench.folder / "src_cache" / name, copy=bench.services.sandboxed)


def _redirect_git(bench: Workbench, repositories: list[tuple[str, Path]], config: Path) -> None:
    """Have conda-build clone each git source and submodule from the job's own checkout of it."""
    if not repositories:
        return
    # The longest match wins, so this keeps a source that holds the job's folder from redirecting it too.
    settings = {f"url.{bench.folder}/.insteadOf": f"{bench.folder}/"}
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
            link_tree(checkout / ".git" / "lfs" / "objects", bench.folder / "lfs" / "objects", copy=False)
            settings |= {**bench.services.git.lfs_settings(), "lfs.storage": str(bench.folder / "lfs")}
    for key, value in settings.items():
        git("config", "--file", config, key, value)

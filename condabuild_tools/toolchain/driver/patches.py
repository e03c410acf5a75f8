"""Has conda-build fetch, solve, install and run scripts through the `recipes` process."""

import contextlib
import functools
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from conda.models.match_spec import MatchSpec
from conda.models.records import PackageRecord
from conda.plugins.manager import CondaPluginManager
from conda_build import build, environ, jinja_context, metadata, post, render, source, utils

from .link import Link
from .replacing import Function, replace


def load_builtin_plugins() -> None:
    """Load conda's own plugins, which parsing a match spec needs, and none of those installed beside it."""

    @replace(CondaPluginManager, "load_entrypoints", "self group")
    def load_none(*_: Any) -> int:
        return 0

    MatchSpec("python >=3")


def render_without_solving() -> None:
    """Force `bypass_env_check` on, which some of conda-build's own calls do not pass along."""

    @replace(jinja_context, "pin_compatible", "m package_name")
    @replace(jinja_context, "resolved_packages", "m env")
    def unsolved(original: Function, *arguments: Any, **keywords: Any) -> Any:
        return original(*arguments, **{**keywords, "bypass_env_check": True})

    @replace(metadata, "_get_all_dependencies", "metadata")
    def evenly_spaced(original: Function, *arguments: Any, **keywords: Any) -> list[str]:
        """Space them as a solve would have. conda-build takes `name  1.0` for a spec with a build string."""
        return [" ".join(spec.split()) for spec in original(*arguments, **keywords)]


def fetch_sources_through(link: Link, folder: str, *, reads_source: bool = True) -> None:
    """Leave downloads to the `recipes` process, which retries, shares its cache and is not sandboxed.

    That process puts sources into `folder`. They are moved into place from there, unless the recipe
    `reads_source` to render, for which conda-build may ask again.
    """

    def moved(ready: Path, destination: Path) -> bool:
        if reads_source or any(destination.glob("*")):
            return False
        entries = list(ready.iterdir())
        if not all(os.access(each, os.W_OK) for each in (ready, *entries) if each.is_dir()):
            return False
        destination.mkdir(parents=True, exist_ok=True)
        for entry in entries:
            if entry.name == ".git":
                _link_tree(entry, destination / entry.name)
            else:
                entry.rename(destination / entry.name)
        return True

    @replace(source, "copy_into", "src dst")
    def copy_local(original: Function, path: str, destination: str, *arguments: Any, **options: Any) -> None:
        copy = Path(path)
        # Each of those is numbered, and serves one entry of the recipe.
        is_for_this_alone = copy.parent == Path(folder, "sources") and copy.name.isdecimal()
        if not (is_for_this_alone and copy.is_dir() and moved(copy, Path(destination))):
            original(path, destination, *arguments, **options)

    @replace(source, "download_to_cache", "cache_folder recipe_path source_dict")
    def download(original: Function, cache: str, recipe: str, entry: Any, verbose: bool = False) -> Any:
        return link.call("download", source=entry)

    @replace(source, "git_source", "source_dict git_cache src_dir")
    def checkout(original: Function, entry: Any, cache: str, destination: str, *_: Any, **__: Any) -> Any:
        ready = link.call("checkout", source=entry)
        if not moved(Path(ready), Path(destination)):
            _link_tree(Path(ready), Path(destination))
        # conda-build sets the GIT_ variables only in a clone of a clone of the recipe's URL.
        subprocess.run(
            ["git", "remote", "set-url", "origin", Path(ready, ".git")], cwd=destination, check=True
        )
        return shutil.which("git")

    @replace(jinja_context, "load_setup_py_data", "m setup_file from_recipe_dir recipe_dir")
    def load_setup_py(original: Function, *arguments: Any, recipe_dir: str, **keywords: Any) -> Any:
        """Run a setup.py above the recipe in the source's copy, where its modules are."""
        if keywords.get("from_recipe_dir") and str(keywords.get("setup_file")).startswith(".."):
            recipe_dir = link.call("recipe_in_source") or recipe_dir
        return original(*arguments, recipe_dir=recipe_dir, **keywords)

    @replace(source, "git_info", "src_dir build_prefix git verbose fo")
    def describe(original: Function, folder: str, build_prefix: str, **options: Any) -> None:
        """Write all of info/git. Unless it is verbose, conda-build writes only the headings."""
        original(folder, build_prefix, **{**options, "verbose": True})


def _link_tree(folder: Path, target: Path) -> None:
    shutil.copytree(folder, target, symlinks=True, copy_function=_link_or_copy, dirs_exist_ok=True)


def _link_or_copy(file: str, target: str) -> None:
    try:
        os.link(file, target)
    except OSError:
        shutil.copy2(file, target)


def solve_and_link_through(link: Link) -> None:
    unpackaged_sources: dict[str, set[str]] = {}

    @replace(environ, "get_package_records", "prefix specs env retries subdir")
    def solve(original: Function, prefix: str, specs: Any, role: str, *, subdir: str, **settings: Any) -> Any:
        wanted = sorted({_as_conda_build_solves(spec) for spec in specs if not str(spec).endswith("@")})
        answer = link.call("solve", role=role, subdir=subdir, specs=wanted) if wanted else []
        unwanted = {"pip", "setuptools", "wheel"} if settings.get("disable_pip") else set()
        unwanted -= {spec.split()[0] for spec in wanted}
        return [
            PackageRecord(build_number=0, **fields) for fields in answer if fields["name"] not in unwanted
        ]

    @replace(environ, "create_env", "prefix specs_or_precs env config subdir")
    def create(original: Function, prefix: str, records: Any, *, env: str, subdir: str, **_: Any) -> None:
        sources = link.call("link", prefix=prefix, subdir=subdir, filenames=[record.fn for record in records])
        unpackaged_sources[prefix] = set(sources)

    @replace(render, "execute_download_actions", "m precs env package_subset")
    def locate(original: Function, recipe: Any, records: Any, *, env: str, package_subset: Any) -> Any:
        return {record: (record.fn, None) for record in package_subset}

    @replace(render, "_read_specs_from_package", "pkg_loc pkg_dist")
    def run_exports(original: Function, filename: str, dist: None) -> Any:
        return link.call("run_exports", filename=filename)

    @replace(utils, "prefix_files", "prefix")
    def prefix_files(original: Function, prefix: str) -> set[str]:
        """List the prefix's files, without the bytecode of installed noarch packages.

        conda compiles those as it links them. Here Python does so later, on import, and the files must not
        be taken for the recipe's own.
        """
        linked, files = unpackaged_sources.get(str(prefix), ()), set[str]()
        _add_files_under(str(prefix), "", files)
        return files.difference(
            [path for path in files if path.endswith(".pyc") and _source_of(path) in linked]
        )

    @replace(build, "get_build_index", "subdir bldpkgs_dir")
    @replace(build, "_delegated_update_index", "dir_path")
    def skip_indexing(*_: Any, **__: Any) -> None:
        pass


def _as_conda_build_solves(spec: Any) -> str:
    parsed = MatchSpec(utils.ensure_valid_spec(spec))
    name, *rest = parsed.conda_build_form().split()
    if rest and re.fullmatch(r"[\d.]+", rest[0]) and (len(rest) == 1 or "*" in rest[1]):
        rest[0] += ".*"
    channel = parsed.get_exact_value("channel")
    return " ".join([f"{channel.name}::{name}" if channel else name, *rest])


def _add_files_under(folder: str, relative: str, files: set[str]) -> None:
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                _add_files_under(entry.path, f"{relative}{entry.name}{os.sep}", files)
            else:
                files.add(relative + entry.name)


@functools.cache
def _source_of(bytecode: str) -> str:
    return re.sub(r"__pycache__/([^/.]+)\.[^/]*$", r"\1.py", bytecode.replace(os.sep, "/"))


def speed_up_building(link: Link, script_variables: dict[str, str], launcher: list[str]) -> None:
    @replace(utils, "PopenWrapper", "args")
    class Waited:
        """Waits for a command. conda-build polls every two seconds, and measures the work folder."""

        def __init__(self, original: Function, command: list[str], **options: Any) -> None:
            command = [*launcher, *command] if launcher else command
            self.returncode = subprocess.call(command, **{**options, "stdin": subprocess.DEVNULL})
            self.elapsed = self.disk = self.processes = self.cpu_user = self.cpu_sys = self.rss = self.vms = 0

    @replace(build, "log_stats", "stats_dict")
    @replace(utils, "_setup_rewrite_pipe", "env")
    def leave_output_alone(*_: Any) -> None:
        pass

    @replace(build, "_write_sh_activation_text", "file_handle m")
    def activate(original: Function, script: Any, recipe: Any) -> None:
        """Write the activation script, for which conda-build would start Python three times."""
        if sys.platform == "win32":
            # For an output's script under MSYS2's bash, whose paths only conda knows how to write.
            original(script, recipe)
            return
        config = recipe.config
        prefixes = [config.host_prefix, config.build_prefix] if recipe.is_cross else [config.build_prefix]
        script.write(link.call("activation", prefixes=prefixes))

    @replace(build, "_set_env_variables_for_build", "m env")
    def add_variables(original: Function, recipe: Any, env: dict[str, str]) -> None:
        original(recipe, env)
        env.update(script_variables)
        if sys._getframe(2).f_code.co_name == "write_build_scripts":
            # That caller writes each value between double quotes as it is; keep text as text.
            for name in env.keys() & {*script_variables, *os.environ}:
                env[name] = re.sub(r'([\\"$`])', r"\\\1", str(env[name]))

    @replace(build, "PrefixData", "prefix_path")
    @functools.cache
    def toolchain_packages(original: Function, prefix: str) -> Any:
        """List the toolchain's packages for about.json, which needs only what their filenames say."""
        parts = (file.stem.rsplit("-", 2) for file in sorted(Path(prefix).glob("conda-meta/*.json")))
        records = [
            SimpleNamespace(name=name, version=version, build=string) for name, version, string in parts
        ]
        return SimpleNamespace(iter_records=lambda: records)

    @replace(post, "check_overlinking", "m files")
    def check_overlinking(original: Function, recipe: Any, *arguments: Any) -> Any:
        """Run the check only where the recipe makes its findings errors. The audit covers the rest."""
        config = recipe.config
        return original(recipe, *arguments) if config.error_overlinking or config.error_overdepending else {}


def reuse_outputs(outputs: list[Any]) -> None:
    @replace(build, "expand_outputs", "metadata_tuples")
    def already_finalised(*_: Any) -> list[Any]:
        return outputs

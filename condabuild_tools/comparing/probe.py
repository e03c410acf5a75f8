"""Records what each shell test sees, under either engine and with no edit to the recipe."""

import os
import re
import shlex
from collections.abc import Collection, Mapping
from pathlib import Path

from condabuild_tools.comparing.package_facts import Facts, Normalise
from condabuild_tools.core.files import remove, write_atomically
from condabuild_tools.solving.script_hook import write_hook

_RECORD = """record() {{
  local name={seen}/$PKG_NAME-$PKG_VERSION-$PKG_BUILD_STRING number=0
  while [[ -e $name.$number ]]; do number=$((number + 1)); done
  mkdir -p "$name.$number"
  env -0 >"$name.$number/variables"
  ls "$PREFIX/conda-meta" >"$name.$number/packages"
  ls "${{PREFIX%/*}}/test_build_env/conda-meta" >"$name.$number/build packages" 2>/dev/null || true
  ls -A >"$name.$number/files"
}}
"""
# Every bash reads the file that BASH_ENV names, and conda-build lets that variable through.
_BASH_ENV = "if [[ $CONDA_BUILD_STATE == TEST && $0 == *run_test.sh ]]; then record; fi\nunset -f record\n"
_BEFORE_SCRIPT = '[[ $PREFIX != */test_run_env ]] || (set +e; . "$setup"; record) >/dev/null 2>&1'
# Variables that describe the machine, the engine's process or conda's own state.
_PASSED_OVER = re.compile(
    r"_|PATH|HOME|USERPROFILE|TMPDIR|(OLD)?PWD|SHLVL|PS1|CPU_COUNT|SOURCE_DATE_EPOCH|RATTLER_CACHE_DIR"
    r"|XML_CATALOG_FILES"
    r"|RECIPE_DIR|SYS_PYTHON|PYTHON(UNBUFFERED|HASHSEED)|_CE_\w+|_CONDA_\w+|CONDA_ENV_SHLVL_\w+"
    r"|CONDA_(SHLVL|PREFIX_\d+|PROMPT_MODIFIER|ROOT|ALLOW_SOFTLINKS|PKGS_DIRS|OFFLINE|REGISTER_ENVS|NUMBER_\w+|OVERRIDE_\w+)"
)
# Straight after a build, conda-build gives these its own defaults unless the pin is in the package's hash.
_SET_FROM_PIN = {
    "python": ("PY_VER", "CONDA_PY", "PY3K", "SP_DIR", "STDLIB_DIR"),
    "numpy": ("NPY_VER", "CONDA_NPY"),
    "perl": ("PERL_VER", "CONDA_PERL"),
    "lua": ("LUA_VER", "CONDA_LUA"),
    "r_base": ("R_VER", "CONDA_R"),
}
_ENGINES_FILES = re.compile(r"conda_test_\w+\.sh|conda_build\.(sh|log)|build_env\.sh|parent")


class Probe:
    def __init__(self, folder: Path, variant_env: Mapping[str, str]) -> None:
        self._folder = folder
        self._seen = folder / "seen"
        record = _RECORD.format(seen=shlex.quote(str(self._seen)))
        write_atomically(folder / "bash_env", record + _BASH_ENV)
        write_hook(folder / "bin", defaults={}, overrides=variant_env, before_script=record + _BEFORE_SCRIPT)

    def variables(self, path: str, *, is_v1: bool) -> dict[str, str]:
        """Return those that put the probe in place. `path` is what PATH would be without it."""
        if is_v1:
            return {"PATH": os.pathsep.join([str(self._folder / "bin"), path])}
        return {"BASH_ENV": str(self._folder / "bash_env")}

    def take_facts(self, normalise: Normalise, hashed_pins: Mapping[str, Collection[str]]) -> Facts:
        """Return what was recorded since the last call. `hashed_pins` is by the stem of a package's file."""
        facts: Facts = {}
        for folder in sorted(self._seen.glob("*")):
            package, _, number = folder.name.rpartition(".")
            unhashed = _SET_FROM_PIN.keys() - hashed_pins.get(package, ())
            defaulted = {f"${variable}" for pin in unhashed for variable in _SET_FROM_PIN[pin]}
            for name, value in _facts_in(folder, normalise).items():
                if name not in defaulted:
                    facts[f"{package}: shell test {int(number) + 1}: {name}"] = value
        remove(self._seen)
        return facts


def _facts_in(folder: Path, normalise: Normalise) -> Facts:
    text = (folder / "variables").read_text(errors="replace")
    variables = {
        name: value for name, _, value in (entry.partition("=") for entry in text.split("\0") if entry)
    }
    prefix = variables["PREFIX"]
    facts = {"length of $PREFIX": str(len(prefix))} if "_placehold" in prefix else {}
    for name, value in variables.items():
        if not _PASSED_OVER.fullmatch(name):
            inside = value.replace(prefix, "$PREFIX").replace(variables["PWD"], "$PWD")
            inside = re.sub(r"[^:= ]*/test_build_env", "$BUILD_PREFIX", inside)
            facts[f"${name}"] = re.sub(r"_placehold\w*", "_placehold", normalise(inside.encode()).decode())
    for kind in ("package", "build package"):
        for record in (folder / f"{kind}s").read_text().split():
            if record.endswith(".json"):
                name, version, build = record.removesuffix(".json").rsplit("-", 2)
                facts[f"{kind} {name}"] = f"{version} {build}"
    files = (folder / "files").read_text(errors="replace").splitlines()
    facts["files"] = ", ".join(sorted(name for name in files if not _ENGINES_FILES.fullmatch(name)))
    return facts

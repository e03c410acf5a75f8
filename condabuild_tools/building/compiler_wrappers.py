"""Puts a short script in the place of each compiler, so that $CC and $CXX stay what they are.

It is also a program, which rattler-build's scripts run: compiler_wrappers.py CACHE_PROGRAM PREFIX
"""

import re
import shlex
import sys
from pathlib import Path

# As deep as bin/, so that a compiler moved here still finds its own files.
REAL_COMPILERS = "bin.uncached"
_COMPILER = re.compile(r"(.+-)?(cc|gcc|c\+\+|g\+\+|clang|clang\+\+)")
_FIRST_LINES = "#!/bin/sh\n# Stands in for a compiler.\n"
# sccache hashes every flag, and conda's compilers put the package's version into this one.
_WITHOUT_VERSION = (
    "for word; do shift; case $word in -f*-prefix-map=*=/usr/local/src/conda/*) word=${word%-*} ;; esac; "
    'set -- "$@" "$word"; done'
)


def wrap_compilers(cache_program: Path, prefix: Path) -> None:
    programs = [
        path for path in (prefix / "bin").glob("*") if _COMPILER.fullmatch(path.name) and path.is_file()
    ]
    targets = {path: path.resolve() for path in programs}
    real = prefix / REAL_COMPILERS
    for path, target in targets.items():
        if path.is_symlink():
            real.mkdir(exist_ok=True)
            (real / path.name).unlink(missing_ok=True)
            (real / path.name).symlink_to(target.name if target in targets else target)
            path.unlink()
        elif _is_wrapper(path):
            # Outputs can share an environment.
            continue
        else:
            real.mkdir(exist_ok=True)
            path.replace(real / path.name)
        path.write_text(_wrapper(cache_program, real / path.name))
        path.chmod(0o755)


def _is_wrapper(program: Path) -> bool:
    with program.open("rb") as stream:
        return stream.read(len(_FIRST_LINES)) == _FIRST_LINES.encode()


def _wrapper(cache_program: Path, compiler: Path) -> str:
    # CMake reads the compiler's own folders from -v; a cached answer would name another job's.
    lines = [f'case " $* " in *" -v "*) exec {shlex.quote(str(compiler))} "$@" ;; esac']
    if cache_program.stem == "sccache":
        lines.append(_WITHOUT_VERSION)
    elif "clang" not in compiler.resolve().name:
        # ccache cannot tell that `c++` is GCC, and would compare a precompiled header's inputs by time.
        lines.append('case " $* " in *" -x c"*"-header "*) export CCACHE_COMPILERTYPE=gcc ;; esac')
    lines.append(f'exec {shlex.join([str(cache_program), str(compiler)])} "$@"')
    return _FIRST_LINES + "\n".join(lines) + "\n"


if __name__ == "__main__":
    wrap_compilers(Path(sys.argv[1]), Path(sys.argv[2]))

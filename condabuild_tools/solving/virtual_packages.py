"""What a solve may assume of the machine."""

import functools
from collections.abc import Mapping

from condabuild_tools.core import platforms

# For a platform other than this machine's.
_ASSUMED = {
    "linux": {"__unix": "0", "__linux": "5.10", "__glibc": "2.28"},
    "osx": {"__unix": "0", "__osx": "14.0"},
    "win": {"__win": "10"},
}


@functools.cache
def detected() -> dict[str, tuple[str, str]]:
    """This machine's virtual packages: name -> version and build."""
    from rattler import VirtualPackage

    found = [package.into_generic() for package in VirtualPackage.detect()]
    return {each.name.normalized: (str(each.version), str(each.build_string)) for each in found}


def has_gpu() -> bool:
    return "__cuda" in detected()


def virtual_packages(subdir: str, declared: Mapping[str, str]) -> list[list[str]]:
    """A GPU counts only if declared, or a CPU variant would solve differently on a machine that has one."""
    if subdir in (platforms.native(), "noarch"):
        present = {name: each for name, each in detected().items() if not name.startswith("__cuda")}
    else:
        present = {name: (version, "0") for name, version in _ASSUMED[platforms.system_of(subdir)].items()}
    present |= {name: (version, "0") for name, version in declared.items()}
    return [[name, version, build] for name, (version, build) in sorted(present.items())]


def override_variables(declared: Mapping[str, str]) -> dict[str, str]:
    """Return the variables that declare these virtual packages to conda and rattler-build."""
    return {f"CONDA_OVERRIDE_{name[2:].upper()}": version for name, version in declared.items()}

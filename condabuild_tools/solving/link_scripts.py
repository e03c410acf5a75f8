"""Runs packages' pre-link and post-link scripts as conda does. py-rattler would hand them our environment."""

from collections.abc import Mapping
from pathlib import Path

import rattler

from condabuild_tools.core import archive
from condabuild_tools.core.package import Package
from condabuild_tools.toolchain.packages import record_of
from condabuild_tools.toolchain.script_environment import ON_WINDOWS, SCRIPT_SUFFIX


def script_of(package: Package, action: str, root: Path) -> Path:
    """Return where a package's script would be, in its own folder or in an environment."""
    return root / ("Scripts" if ON_WINDOWS else "bin") / f".{package.name}-{action}{SCRIPT_SUFFIX}"


def with_script(action: str, folders: Mapping[Package, Path]) -> list[Package]:
    """List the unpacked packages that have this script, each after all that it requires."""
    found = {package for package, folder in folders.items() if script_of(package, action, folder).exists()}
    if len(found) < 2:
        return list(found)
    by_name = {package.name: package for package in folders}
    records: list[rattler.PackageRecord] = [record_of(package, folder) for package, folder in folders.items()]
    in_order = (by_name[record.name.source] for record in rattler.PackageRecord.sort_topologically(records))
    return [package for package in in_order if package in found]


def variables_for(package: Package, folder: Path, prefix: Path, root_prefix: Path) -> dict[str, str]:
    return {
        "ROOT_PREFIX": str(root_prefix),
        "PREFIX": str(prefix),
        "PKG_NAME": package.name,
        "PKG_VERSION": package.version,
        "PKG_BUILDNUM": str(archive.read_unpacked_index(folder).get("build_number", 0)),
    }

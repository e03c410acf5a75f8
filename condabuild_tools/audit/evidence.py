"""What every rule is given."""

import re
from dataclasses import dataclass
from functools import cached_property

from condabuild_tools.audit.binaries import Binary
from condabuild_tools.audit.contents import Contents, Metadata
from condabuild_tools.audit.installed import Installed, file_name
from condabuild_tools.workspace.audit_rules import PackageRules

# Files that are there to be run, linked or imported. Others may be plug-ins, test data or a cross toolchain.
_ENTRY_POINT = re.compile(
    r"bin/[^/]+|lib/lib[^/]+|Library/bin/[^/]+\.dll"
    r"|(.*/)?site-packages/([^/]+|.*\.(cpython-[^/]+|abi3)\.so|.*\.cp\d+-[^/]+\.pyd)"
)


@dataclass(frozen=True)
class Evidence:
    metadata: Metadata
    contents: Contents
    rules: PackageRules
    installed: Installed | None
    build_folder: str | None

    @cached_property
    def native(self) -> list[Binary]:
        """The Linux binaries for the package's own platform."""
        platform = self.metadata.index["subdir"]
        binaries = self.contents.binaries if platform.startswith("linux-") else []
        return [binary for binary in binaries if binary.platform == platform]

    @cached_property
    def loaded(self) -> set[str]:
        """The paths of the entry points, and of the package's own libraries that they pull in."""
        by_name = {binary.soname or file_name(binary.path): binary for binary in self.native}
        waiting = [binary for binary in self.contents.binaries if _ENTRY_POINT.fullmatch(binary.path)]
        paths: set[str] = set()
        while waiting:
            binary = waiting.pop()
            if binary.path not in paths:
                paths.add(binary.path)
                waiting += [by_name[name] for name in binary.needed if name in by_name]
        return paths

"""Rules on which libraries a package links, and on who provides them."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase

from condabuild_tools.audit.contents import Metadata
from condabuild_tools.audit.evidence import Evidence
from condabuild_tools.audit.installed import Dependency, file_name, is_shared_library
from condabuild_tools.core.record import AuditFinding
from condabuild_tools.core.specs import name_of

# glibc and the GPU driver: no conda package can provide these.
_FROM_THE_SYSTEM = re.compile(
    r"(ld-linux[\w-]*|ld64|linux-vdso"
    r"|lib(c|m|mvec|dl|rt|pthread|util|resolv|anl|thread_db|BrokenLocale|nss_\w+)"
    r"|lib(cuda|nvcuvid|nvoptix|nvidia-[\w-]+))\.so(\.\d+)*|lib(nsl|crypt)\.so\.1"
)
# Nearly every system has these, and compilers add their packages whether or not the linker kept them.
_COMPILER_RUNTIMES = {"libgcc_s.so.1", "libstdc++.so.6"}
# Whether a library is one of a whitelisted folder's cannot be told from its name.
_WHOLE_FOLDER = re.compile(r"/.*/\*")
# auditwheel renames what it bundles: libgomp-a34b3233.so.1.
_VERSION_AND_HASH = re.compile(r"(-[0-9a-f]{8})?\.so(\.[\w.]+)?$")


def unprovided_libraries(evidence: Evidence) -> Iterator[AuditFinding]:
    installed = evidence.installed
    if installed is None:
        return
    own = {file_name(path) for path in evidence.metadata.paths} | {each.soname for each in evidence.native}
    direct = {name for required in evidence.metadata.requirements for name in installed.behind(required)}
    for binary in evidence.native:
        for library in map(file_name, binary.needed):
            if library in own or _FROM_THE_SYSTEM.fullmatch(library):
                continue
            owners = installed.owners.get(library, set())
            if not owners and not _is_meant_to_be_optional(library, evidence.metadata):
                text = f"needs {library}, which no run requirement provides. Add its package to `run`."
                sure = (
                    binary.path in evidence.loaded
                    and library not in _COMPILER_RUNTIMES
                    and not _uses_system_packages(evidence.metadata.recipe_text)
                    and not any(map(_WHOLE_FOLDER.fullmatch, _whitelist(evidence.metadata)))
                )
                yield AuditFinding("missing-library", text, sure, library, (binary.path,))
            elif owners and not owners & direct:
                text = f"needs {library}, but gets it only indirectly. Add `{min(owners)}` to `run`."
                yield AuditFinding("indirect-library", text, False, library, (binary.path,))


def _is_meant_to_be_optional(library: str, metadata: Metadata) -> bool:
    """Whether a run constraint is named after it (tbb, libtbb.so.12), or the recipe lets it be missing."""
    word = _stem(library).removeprefix("lib").lower()
    constrained = map(name_of, metadata.index.get("constrains") or [])
    if any(word == part.removeprefix("lib") for name in constrained for part in (name, *name.split("-"))):
        return True
    by_name = (glob for glob in _whitelist(metadata) if not _WHOLE_FOLDER.fullmatch(glob))
    return any(fnmatchcase(library, file_name(glob)) for glob in by_name)


def _whitelist(metadata: Metadata) -> list[str]:
    lists = re.findall(r"missing_dso_(?:white|allow)list:\n((?: *- .*\n)+)", metadata.recipe_text)
    return [line.strip().removeprefix("- ").strip("'\"") for line in "".join(lists).splitlines()]


def _uses_system_packages(rendered_recipe: str) -> bool:
    """Whether it was built against repackaged system libraries (CDTs), which users then supply."""
    return bool(re.search(r"-(cos\d|conda)-(x86_64|aarch64|ppc64le)\b(?!-)", rendered_recipe))


def programs_with_no_rpath(evidence: Evidence) -> Iterator[AuditFinding]:
    for binary in evidence.native:
        sought = [
            library
            for library in binary.needed
            if not ("/" in library or library in _COMPILER_RUNTIMES or _FROM_THE_SYSTEM.fullmatch(library))
        ]
        if sought and not binary.rpaths and binary.path.startswith("bin/"):
            text = f"has no RPATH, so it looks for {sought[0]} only on the system. Link it with $LDFLAGS."
            yield AuditFinding("rpath", text, False, sought[0], (binary.path,))


def unused_requirements(evidence: Evidence) -> Iterator[AuditFinding]:
    installed = evidence.installed
    if installed is None or not evidence.native:
        return
    needed = {library for binary in evidence.native for library in binary.needed} | _COMPILER_RUNTIMES
    used = {owner for library in needed for owner in installed.owners.get(library, ())}
    for name, bounds in evidence.metadata.requirements.items():
        package = installed.packages.get(name)
        if package and name not in used and _is_only_for_linking(package, bounds):
            text = f"requires `{name}`, but links none of its libraries. Drop it, or ignore its run export."
            yield AuditFinding("unused-requirement", text, False, name)


def _is_only_for_linking(package: Dependency, bounds: str) -> bool:
    if not any(path.count("/") == 1 and path.startswith("lib/") for path in package.libraries):
        return False
    if any("/site-packages/" in path or path.startswith("lib/R/") for path in package.files):
        return False
    # One with programs may be wanted for those, unless it is pinned the way a run export pins it.
    return "<" in bounds or not any(path.startswith("bin/") for path in package.files)


def bundled_libraries(evidence: Evidence) -> Iterator[AuditFinding]:
    if evidence.installed is None:
        return
    libraries = [
        (path, package.name) for package in evidence.installed.packages.values() for path in package.libraries
    ]
    by_path = dict(libraries)
    by_stem = {_stem(path): owner for path, owner in libraries if file_name(path).startswith("lib")}
    for path in (binary.path for binary in evidence.native if is_shared_library(binary.path)):
        if owner := by_path.get(path):
            text = f"overwrites the library of `{owner}`. Leave it out of the package."
            yield AuditFinding("bundled-library", text, True, file_name(path), (path,))
        elif owner := by_stem.get(_stem(path)):
            text = f"is a library that `{owner}` also provides. Link that one and leave this copy out."
            yield AuditFinding("bundled-library", text, False, file_name(path), (path,))


def _stem(path: str) -> str:
    return _VERSION_AND_HASH.sub("", file_name(path))


def required_libraries(evidence: Evidence) -> Iterator[AuditFinding]:
    needed = {library for binary in evidence.native for library in binary.needed}
    if evidence.native:
        for wanted in evidence.rules.require_libraries:
            if not any(_matches(library, wanted) for library in needed):
                yield AuditFinding(
                    "required-library", f"no binary links {wanted}, which is required.", True, wanted
                )


def forbidden_libraries(evidence: Evidence) -> Iterator[AuditFinding]:
    for glob in evidence.rules.forbid_libraries:
        for binary in evidence.native:
            for library in (each for each in binary.needed if _matches(each, glob)):
                text = f"links {library}, which is forbidden."
                yield AuditFinding("forbidden-library", text, True, library, (binary.path,))
        for binary in evidence.contents.binaries:
            if _matches(name := file_name(binary.path), glob):
                yield AuditFinding(
                    "forbidden-library", f"is a forbidden library ({glob}).", True, name, (binary.path,)
                )


def forbidden_packages(evidence: Evidence) -> Iterator[AuditFinding]:
    direct = evidence.metadata.requirements
    installed = evidence.installed.packages if evidence.installed else {}
    for name in sorted({*direct, *installed}):
        if any(_matches(name, glob) for glob in evidence.rules.forbid_packages):
            users = (
                [] if name in direct else [n for n, each in installed.items() if name in each.requirements]
            )
            through = f" (through `{users[0]}`)" if users else ""
            yield AuditFinding(
                "forbidden-package", f"requires `{name}`{through}, which is forbidden.", True, name
            )


def _matches(name: str, alternatives: str) -> bool:
    return any(fnmatchcase(name, glob.strip()) for glob in alternatives.split("|"))


CHECKS = (
    unprovided_libraries,
    unused_requirements,
    bundled_libraries,
    required_libraries,
    forbidden_libraries,
    forbidden_packages,
    programs_with_no_rpath,
)

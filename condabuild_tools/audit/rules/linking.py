"""Rules on which libraries a package links, and on who provides them."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase

from condabuild_tools.audit.evidence import Evidence
from condabuild_tools.audit.installed import Dependency
from condabuild_tools.audit.loaders import LINUX, MACOS, WINDOWS, Loader, file_name
from condabuild_tools.core.record import AuditFinding
from condabuild_tools.core.specs import name_of


def unprovided_libraries(evidence: Evidence) -> Iterator[AuditFinding]:
    installed, loader = evidence.installed, evidence.loader
    if installed is None:
        return
    sonames = (each.soname for each in evidence.native if each.soname)
    own = {loader.name_of(path) for path in (*evidence.metadata.paths, *sonames)}
    direct = {name for required in evidence.metadata.requirements for name in installed.behind(required)}
    for binary in (each for each in evidence.native if not evidence.whitelist.exempts(each.path)):
        for linked in binary.needed:
            name, library = loader.name_of(linked), file_name(linked)
            if name in own or loader.is_from_system(linked):
                continue
            owners = installed.owners.get(name, set())
            if not owners and not _is_meant_to_be_optional(library, evidence):
                text = f"needs {library}, which no run requirement provides. Add its package to `run`."
                sure = (
                    binary.path in evidence.loaded
                    and linked not in binary.optional
                    and name not in loader.usually_present
                    and not _uses_system_packages(evidence.metadata.recipe_text)
                    and not evidence.whitelist.has_whole_folder
                )
                yield AuditFinding("missing-library", text, sure, library, (binary.path,))
            elif owners and not owners & direct:
                text = f"needs {library}, but gets it only indirectly. Add `{min(owners)}` to `run`."
                yield AuditFinding("indirect-library", text, False, library, (binary.path,))


def _is_meant_to_be_optional(library: str, evidence: Evidence) -> bool:
    """Whether a run constraint is named after it (tbb, libtbb.so.12), or the recipe lets it be missing."""
    word = evidence.loader.stem(library).removeprefix("lib").lower()
    constrained = map(name_of, evidence.metadata.index.get("constrains") or [])
    if any(word == part.removeprefix("lib") for name in constrained for part in (name, *name.split("-"))):
        return True
    return evidence.whitelist.names(library)


def _uses_system_packages(rendered_recipe: str) -> bool:
    """Whether it was built against repackaged system libraries (CDTs), which users then supply."""
    return bool(re.search(r"-(cos\d|conda)-(x86_64|aarch64|ppc64le)\b(?!-)", rendered_recipe))


def unused_requirements(evidence: Evidence) -> Iterator[AuditFinding]:
    installed = evidence.installed
    if installed is None or not evidence.native:
        return
    needed = _linked(evidence) | evidence.loader.compiler_runtimes
    used = {owner for library in needed for owner in installed.owners.get(library, ())}
    for name, bounds in evidence.metadata.requirements.items():
        package = installed.packages.get(name)
        if package and name not in used and _is_only_for_linking(package, bounds):
            text = f"requires `{name}`, but links none of its libraries. Drop it, or ignore its run export."
            yield AuditFinding("unused-requirement", text, False, name)


def _linked(evidence: Evidence) -> set[str]:
    return {evidence.loader.name_of(library) for binary in evidence.native for library in binary.needed}


def _is_only_for_linking(package: Dependency, bounds: str) -> bool:
    if not any(map(package.loader.public_library.fullmatch, package.libraries)):
        return False
    if any("/site-packages/" in path or path.startswith("lib/R/") for path in package.files):
        return False
    # One with programs may be wanted for those, unless it is pinned the way a run export pins it.
    return "<" in bounds or not any(map(package.loader.program.fullmatch, package.files))


def bundled_libraries(evidence: Evidence) -> Iterator[AuditFinding]:
    if evidence.installed is None:
        return
    loader = evidence.loader
    libraries = [
        (path, package.name) for package in evidence.installed.packages.values() for path in package.libraries
    ]
    by_path = dict(libraries)
    by_stem = {loader.stem(path): owner for path, owner in libraries if _is_no_plug_in(path, loader)}
    for path in (binary.path for binary in evidence.native if loader.is_library(binary.path)):
        if owner := by_path.get(path):
            text = f"overwrites the library of `{owner}`. Leave it out of the package."
            yield AuditFinding("bundled-library", text, True, file_name(path), (path,))
        elif owner := by_stem.get(loader.stem(path)):
            text = f"is a library that `{owner}` also provides. Link that one and leave this copy out."
            yield AuditFinding("bundled-library", text, False, file_name(path), (path,))


def _is_no_plug_in(path: str, loader: Loader) -> bool:
    if loader is WINDOWS:
        return bool(loader.public_library.fullmatch(path))
    return file_name(path).startswith("lib")


def required_libraries(evidence: Evidence) -> Iterator[AuditFinding]:
    if not evidence.native:
        return
    linked, loader = _linked(evidence), evidence.loader
    for wanted in evidence.rules.require_libraries:
        # One list serves all of a variant's platforms, and libgomp.so* says nothing of Windows.
        globs = [loader.name_of(glob) for glob in wanted.split("|") if _system_of(glob) in (None, loader)]
        if globs and not any(_matches(library, glob) for library in linked for glob in globs):
            yield AuditFinding(
                "required-library", f"no binary links {wanted}, which is required.", True, wanted
            )


def _system_of(glob: str) -> Loader | None:
    ending = re.search(r"\.(so|dylib|dll)\b", glob.lower())
    return {"so": LINUX, "dylib": MACOS, "dll": WINDOWS}[ending[1]] if ending else None


def forbidden_libraries(evidence: Evidence) -> Iterator[AuditFinding]:
    loader = evidence.loader
    for glob in evidence.rules.forbid_libraries:
        pattern = glob.lower() if loader.ignores_case else glob
        for binary in evidence.native:
            for library in binary.needed:
                if _matches(library, pattern) or _matches(loader.name_of(library), pattern):
                    text = f"links {library}, which is forbidden."
                    yield AuditFinding("forbidden-library", text, True, file_name(library), (binary.path,))
        for binary in evidence.contents.binaries:
            if _matches(loader.name_of(binary.path), pattern):
                text = f"is a forbidden library ({glob})."
                yield AuditFinding("forbidden-library", text, True, file_name(binary.path), (binary.path,))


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
)

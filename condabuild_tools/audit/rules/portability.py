"""Rules on whether a package works away from the machine that built it."""

import re
from collections.abc import Iterator

from condabuild_tools.audit.binaries import Binary, version_numbers
from condabuild_tools.audit.evidence import Evidence
from condabuild_tools.core.record import AuditFinding

# conda itself runs on nothing older, so a package need not declare it.
_ASSUMED_GLIBC = (2, 17)


def rpaths(evidence: Evidence) -> Iterator[AuditFinding]:
    for binary in evidence.native:
        relocatable = _relocatable_starts(evidence, binary)
        fixed = [entry for entry in binary.rpaths if not entry.startswith(relocatable)]
        has_no_other = len(fixed) == len(binary.rpaths) and binary.path in evidence.loaded
        for entry in fixed:
            where = entry if entry.startswith("/") else f"the working folder (`{entry}`)"
            text = f"searches for libraries in {where}. Make its RPATH relative to $ORIGIN."
            yield AuditFinding(
                "rpath", text, _is_in_build(evidence, entry) and has_no_other, entry, (binary.path,)
            )


def libraries_named_by_path(evidence: Evidence) -> Iterator[AuditFinding]:
    """A library with no SONAME is recorded by the path that the linker was given, and sought only there."""
    for binary in evidence.native:
        for path in (each for each in binary.needed if "/" in each):
            if not path.startswith(_relocatable_starts(evidence, binary)):
                text = f"loads {path} by that very path. Give the library a SONAME, or link it with -l."
                sure = _is_in_build(evidence, path) and binary.path in evidence.loaded
                yield AuditFinding("rpath", text, sure, path, (binary.path,))


def _relocatable_starts(evidence: Evidence, binary: Binary) -> tuple[str, ...]:
    replaced = evidence.metadata.paths.get(binary.path, {}).get("prefix_placeholder")
    return ("$ORIGIN", "${ORIGIN}", *filter(None, [replaced]))


def _is_in_build(evidence: Evidence, path: str) -> bool:
    return evidence.build_folder is not None and path.startswith(evidence.build_folder)


def build_paths(evidence: Evidence) -> Iterator[AuditFinding]:
    for path in evidence.contents.leaking:
        text = "holds the path of the build folder, which users will not have."
        yield AuditFinding("build-path", text, False, files=(path,))


def architectures(evidence: Evidence) -> Iterator[AuditFinding]:
    platform = evidence.metadata.index["subdir"]
    for binary in evidence.contents.binaries:
        if binary.platform == platform.replace("armv6l", "armv7l"):
            continue
        is_loaded = binary.path in evidence.loaded
        # A stray binary for another system is a launcher or a template, such as pip's.
        if is_loaded or binary.platform.split("-")[0] == platform.split("-")[0]:
            hint = "Remove `noarch`." if platform == "noarch" else "Compile with the recipe's $CC."
            text = f"is for {binary.platform}, but the package is for {platform}. {hint}"
            yield AuditFinding("architecture", text, is_loaded, binary.platform, (binary.path,))


def glibc_floor(evidence: Evidence) -> Iterator[AuditFinding]:
    limit = version_numbers(evidence.rules.max_glibc) if evidence.rules.max_glibc else None
    declared = _declared_glibc(evidence)
    for binary in evidence.native:
        needs = _dotted(binary.glibc)
        if limit and binary.glibc > limit:
            text = f"needs glibc {needs}, over the limit of {_dotted(limit)}. Build with an older sysroot."
            yield AuditFinding("glibc", text, True, needs, (binary.path,))
        elif binary.glibc > (floor := max(declared, _ASSUMED_GLIBC)):
            text = (
                f"needs glibc {needs}, but the package installs on {_dotted(floor)}. "
                "Build with `{{ stdlib('c') }}` and the recipe's compilers."
            )
            # The floor may also be raised by a dependency, which only an install shows.
            is_known = "__glibc" in evidence.metadata.requirements and evidence.installed is not None
            yield AuditFinding(
                "glibc", text, is_known and binary.path in evidence.loaded, needs, (binary.path,)
            )


def _declared_glibc(evidence: Evidence) -> tuple[int, ...]:
    dependencies = evidence.installed.packages.values() if evidence.installed else ()
    requirements = [evidence.metadata.requirements, *(each.requirements for each in dependencies)]
    bounds = " ".join(each.get("__glibc", "") for each in requirements)
    return max(map(version_numbers, re.findall(r"(?<![<!\d.])(?<![<!]=)\d+\.\d+", bounds)), default=())


def _dotted(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))


def cxx11_abi(evidence: Evidence) -> Iterator[AuditFinding]:
    wanted = evidence.rules.cxx11_abi
    if wanted is not None:
        for binary in evidence.native:
            if binary.cxx11_abi not in (None, wanted):
                used = "the C++11 ABI" if binary.cxx11_abi else "the ABI from before C++11"
                text = f"uses {used}. Compile with -D_GLIBCXX_USE_CXX11_ABI={1 if wanted else 0}."
                yield AuditFinding("cxx11-abi", text, True, files=(binary.path,))


def cuda_architectures(evidence: Evidence) -> Iterator[AuditFinding]:
    held = {each for binary in evidence.native for each in binary.cuda_architectures}
    if held:
        for wanted in evidence.rules.cuda_architectures or ():
            # As in TORCH_CUDA_ARCH_LIST, 8.6+PTX asks for machine code as well as PTX.
            plain = re.sub("[a-z]", "", wanted)
            if not {plain, plain.removesuffix("+PTX")} <= held:
                text = f"has no device code for {wanted}, only for {', '.join(sorted(held))}."
                yield AuditFinding("cuda-architecture", text, True, wanted)


def size_budget(evidence: Evidence) -> Iterator[AuditFinding]:
    size, budget = evidence.metadata.file.stat().st_size, evidence.rules.max_size
    if budget is not None and size > budget:
        text = f"is {size:,} bytes, over its budget of {budget:,}. `recipes diff` shows what grew."
        yield AuditFinding("size", text, True)


CHECKS = (
    rpaths,
    libraries_named_by_path,
    build_paths,
    architectures,
    glibc_floor,
    cxx11_abi,
    cuda_architectures,
    size_budget,
)

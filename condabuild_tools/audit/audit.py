"""Runs every rule on a package, then applies the allowances."""

import re
from fnmatch import fnmatchcase
from pathlib import Path

from condabuild_tools.audit import linking, portability
from condabuild_tools.audit.contents import Metadata, read_contents
from condabuild_tools.audit.evidence import Evidence, Fault
from condabuild_tools.audit.installed import Installed
from condabuild_tools.core.record import AuditFinding
from condabuild_tools.workspace.audit_rules import AuditRules
from condabuild_tools.workspace.yaml_file import Document

_CHECKS = (
    linking.unprovided_libraries,
    linking.unused_requirements,
    linking.bundled_libraries,
    linking.required_libraries,
    linking.forbidden_libraries,
    linking.forbidden_packages,
    portability.rpaths,
    portability.libraries_named_by_path,
    linking.programs_with_no_rpath,
    portability.build_paths,
    portability.architectures,
    portability.glibc_floor,
    portability.cxx11_abi,
    portability.cuda_architectures,
    portability.size_budget,
)


def audit_package(
    package: Path, rules: AuditRules, *, prefix: Path | None, build_folder: Path | None
) -> list[AuditFinding]:
    """Failures first. `prefix` holds the package's run requirements and nothing else; without one,
    the rules on who provides a library are left out."""
    metadata = Metadata.read(package)
    name = metadata.index["name"]
    rules = rules.for_package(name)
    folder = str(build_folder) if build_folder else _build_folder_of(metadata)
    installed = Installed.read(prefix, without=name) if prefix else None
    evidence = Evidence(metadata, read_contents(metadata, folder), rules, installed, folder)
    alike: dict[tuple[str, str, bool], list[Fault]] = {}
    for fault in (fault for check in _CHECKS for fault in check(evidence)):
        allowed = rules.allow.get(fault.rule, [])
        if not any(fnmatchcase(each, glob) for glob in allowed for each in (fault.subject, fault.file)):
            alike.setdefault((fault.rule, fault.text, fault.sure or fault.rule in rules.fail_on), []).append(
                fault
            )
    findings = [_as_one(package.name, name, faults, fails) for (_, _, fails), faults in alike.items()]
    return sorted(findings, key=lambda finding: not finding.fails)


def rules_in(metadata: Metadata) -> AuditRules:
    """The rules and allowances of the recipe that a package was built from."""
    return Document(metadata.file, metadata.settings.get("audit") or None).validate(AuditRules)


def _build_folder_of(metadata: Metadata) -> str | None:
    found = re.match(r"(.+)/(_h|host)_env_placehold", metadata.placeholder or "")
    return found[1] if found else None


def _as_one(filename: str, package_name: str, faults: list[Fault], fails: bool) -> AuditFinding:
    files = tuple(sorted({fault.file for fault in faults if fault.file}))
    where = files[0] if files else package_name
    others = f" (and {len(files) - 1} more)" if len(files) > 1 else ""
    first = faults[0]
    return AuditFinding(filename, first.rule, f"{where}{others}: {first.text}", fails, first.subject, files)

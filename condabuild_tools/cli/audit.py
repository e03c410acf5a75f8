"""`recipes audit` and `recipes diff`."""

from dataclasses import asdict
from pathlib import Path

import click

from condabuild_tools.cli.diff_text import diff_lines
from condabuild_tools.cli.session import Session, command
from condabuild_tools.core.errors import EXIT_FAILED

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@command(example="recipes audit channel/linux-64/blasdot-1.0-h1234567_0.conda")
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=_FILE)
@click.option("--rules", "rules_file", metavar="FILE", type=_FILE, help="More rules, as under `audit:`.")
@click.option(
    "--prefix",
    metavar="DIR",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="An environment that holds the package's run requirements.",
)
def audit(session: Session, files: tuple[Path, ...], rules_file: Path | None, prefix: Path | None) -> int:
    """Check what packages link, ship and require."""
    from condabuild_tools.audit.audit import audit_package, rules_in
    from condabuild_tools.audit.contents import Metadata
    from condabuild_tools.workspace import yaml_file
    from condabuild_tools.workspace.audit_rules import AuditRules

    given = yaml_file.load(rules_file).validate(AuditRules) if rules_file else AuditRules()
    results = session.document["audits"] = []
    for file in files:
        rules = rules_in(Metadata.read(file)).merged(given)
        findings = audit_package(file, rules, prefix=prefix, build_folder=None)
        passed = not any(finding.fails for finding in findings)
        results.append(
            {"package": file.resolve(), "passed": passed, "findings": [asdict(each) for each in findings]}
        )
        session.show(f"{file.name}: {'passed' if passed else 'failed'}")
        for finding in findings:
            level = click.style("error", fg="red") if finding.fails else click.style("warning", fg="yellow")
            session.show(f"  {level} [{finding.rule}] {finding.message}")
    return 0 if all(result["passed"] for result in results) else EXIT_FAILED


@command(example="recipes diff blasdot-1.0-h1234567_0.conda blasdot-1.1-h1234567_0.conda")
@click.argument("old", type=_FILE)
@click.argument("new", type=_FILE)
@click.option("--all", "all_files", is_flag=True, help="List every changed file, not just the largest.")
def diff(session: Session, old: Path, new: Path, all_files: bool) -> None:
    """Compare two packages' dependencies, files and sizes."""
    from condabuild_tools.audit.diff import diff_packages

    changes = diff_packages(old, new)
    session.document["diff"] = asdict(changes)
    session.show("\n".join(diff_lines(changes, all_files=all_files)))

"""`recipes audit` and `recipes diff`."""

from dataclasses import asdict
from pathlib import Path

import click

from condabuild_tools.cli.diff_text import diff_lines
from condabuild_tools.cli.display import styled_level
from condabuild_tools.cli.session import Session, command
from condabuild_tools.core.errors import EXIT_FAILED

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@command(example="recipes audit channel/linux-64/*.conda --variant cu116")
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=_FILE)
@click.option("--variant", metavar="NAME", help="Apply this variant's rules and constraints.")
@click.option("--rules", "rules_file", metavar="FILE", type=_FILE, help="More rules, as under `audit:`.")
@click.option(
    "-c", "--channel", "channels", metavar="CHANNEL", multiple=True, help="One more source of packages."
)
@click.option(
    "--no-install", is_flag=True, help="Leave out the rules that need the run requirements installed."
)
def audit(
    session: Session,
    files: tuple[Path, ...],
    variant: str | None,
    rules_file: Path | None,
    channels: tuple[str, ...],
    no_install: bool,
) -> int:
    """Check what packages link, ship and require."""
    from condabuild_tools.building.auditing import audit_files
    from condabuild_tools.solving.services import Services
    from condabuild_tools.workspace import yaml_file
    from condabuild_tools.workspace.audit_rules import AuditRules

    workspace = session.workspace_or_none_needed()
    chosen = workspace.variant(variant) if variant else None
    rules = yaml_file.load(rules_file).validate(AuditRules) if rules_file else AuditRules()
    results = session.document["audits"] = []
    with Services(workspace, session.report, channels=channels) as services:
        for file, findings in audit_files(files, chosen, rules, services, install=not no_install):
            passed = not any(finding.fails for finding in findings)
            results.append(
                {"package": file.resolve(), "passed": passed, "findings": list(map(asdict, findings))}
            )
            session.show(f"{file.name}: {'passed' if passed else 'failed'}")
            for finding in findings:
                session.show(f"  {styled_level(finding.fails)} [{finding.rule}] {finding.message}")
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

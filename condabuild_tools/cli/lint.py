"""`recipes lint`."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from condabuild_tools.cli.display import styled_level
from condabuild_tools.cli.session import Session, command, note_recipes
from condabuild_tools.core.diagnostic import Diagnostic
from condabuild_tools.core.errors import EXIT_FAILED, InputError, place

if TYPE_CHECKING:
    from condabuild_tools.workspace.recipes import Recipe
    from condabuild_tools.workspace.workspace import Workspace


@command(example="recipes lint\nrecipes lint blasdot --fix")
@click.argument("names", metavar="[RECIPE_OR_FILE]...", nargs=-1, callback=note_recipes)
@click.option("--fix", is_flag=True, help="Fix what is safe to fix.")
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@click.option(
    "--conda-forge", "for_conda_forge", is_flag=True, help="Also ask for maintainers and a home page."
)
@click.option("--variant", "variants", metavar="GLOB", multiple=True, help="Only these variants.")
@click.option(
    "--changed-since", metavar="REV", help="What a change is measured from; by default the main branch."
)
@click.option("--github", is_flag=True, help="Print GitHub annotations, as is the default in GitHub Actions.")
def lint(
    session: Session,
    names: tuple[str, ...],
    fix: bool,
    strict: bool,
    for_conda_forge: bool,
    variants: tuple[str, ...],
    changed_since: str | None,
    github: bool,
) -> int:
    """Find mistakes in recipes, for every variant and platform, without building."""
    from condabuild_tools.authoring.lint import lint as linter
    from condabuild_tools.solving.services import Services
    from condabuild_tools.workspace import history
    from condabuild_tools.workspace.recipes import Recipe

    workspace = session.workspace
    recipes = _chosen(workspace, names)
    options = linter.LintOptions(history.find_base(workspace.root, changed_since), variants, for_conda_forge)
    with Services(workspace, session.report) as services:
        findings = linter.lint(recipes, options, services)
        edits = list(linter.fixes(recipes, findings)) if fix else []
        for edit in edits:
            edit.apply()
            session.show(f"Fixed {place(edit.recipe.file)}: {edit.summary}")
        if edits:
            findings = linter.lint([Recipe(each.name, each.file) for each in recipes], options, services)
    session.document["fixed"] = [edit.recipe.file for edit in edits]
    show_findings(session, findings, github=github)
    errors = sum(finding.fails for finding in findings)
    session.show(f"Recipes: {len(recipes)}. Errors: {errors}. Warnings: {len(findings) - errors}.")
    if any(finding.fix for finding in findings) and not fix:
        session.show("`recipes lint --fix` fixes some of these.")
    return EXIT_FAILED if errors or (strict and findings) else 0


def _chosen(workspace: "Workspace", names: Sequence[str]) -> list["Recipe"]:
    """A pre-commit hook names files: each stands for its recipe, and a shared one for all."""
    from condabuild_tools.workspace.recipes import RECIPE_FILES, is_recipe_yaml_by_another_name

    everything = list(workspace.recipes.values())
    chosen = [] if names else everything
    for name in names:
        path = Path(name).resolve()
        holders = [
            each
            for each in everything
            if path.is_relative_to(workspace.root / "recipes" / each.name) or path.is_relative_to(each.folder)
        ]
        is_recipe = path.name in RECIPE_FILES or is_recipe_yaml_by_another_name(path)
        is_shared = path.is_file() and path.is_relative_to(workspace.root) and not is_recipe
        chosen = [*chosen, *(holders or (everything if is_shared else [workspace.recipe(name)]))]
    if not chosen:
        raise InputError("the workspace has no recipes", hint="Start one with `recipes new`.")
    return list(dict.fromkeys(chosen))


def show_findings(session: Session, findings: Sequence[Diagnostic], *, github: bool = False) -> None:
    session.document["findings"] = [finding.to_json() for finding in findings]
    for finding in findings:
        if github or os.environ.get("GITHUB_ACTIONS") == "true":
            session.show(_annotation(finding))
        else:
            level = styled_level(finding.fails)
            session.show(f"{place(finding.file, finding.line)}: {level} [{finding.rule}] {finding.message}")
            session.show(f"  {finding.hint}")


def _annotation(finding: Diagnostic) -> str:
    def escaped(text: str, characters: str) -> str:
        return "".join(f"%{ord(each):02X}" if each in characters else each for each in text)

    root = Path(os.environ.get("GITHUB_WORKSPACE") or Path.cwd()).resolve()
    file = finding.file.relative_to(root) if finding.file.is_relative_to(root) else finding.file
    where = escaped(file.as_posix(), "%\r\n:,")
    text = escaped(f"{finding.message}\n{finding.hint}", "%\r\n")
    level = "error" if finding.fails else "warning"
    return f"::{level} file={where},line={finding.line},title={finding.rule}::{text}"

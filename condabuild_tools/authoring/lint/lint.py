"""Runs every lint rule on recipes, applies their allowances, and fixes what is safe to fix."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from condabuild_tools.authoring import recipe_edit
from condabuild_tools.authoring.all_variants import Rendered, render_all_variants
from condabuild_tools.authoring.bump import Edit
from condabuild_tools.authoring.lint import rendered_rules, smithy, text_rules
from condabuild_tools.authoring.lint.subject import Subject
from condabuild_tools.core.diagnostic import Diagnostic, DiagnosticError
from condabuild_tools.core.errors import InputError, suggest
from condabuild_tools.core.events import silent
from condabuild_tools.core.job import Job
from condabuild_tools.planning.collapsing import collapse
from condabuild_tools.solving.services import Services
from condabuild_tools.workspace.recipes import Recipe

_RULES = (*text_rules.RULES, *rendered_rules.RULES)
#: What a recipe can allow. The planner's refusals are not among them: no build would get past one.
ALLOWABLE = (
    *(rule.__name__.replace("_", "-") for rule in _RULES),
    *smithy.RULE_NAMES,
    *("never-built", "unset-selector", "escaped-pin", "overridden-pin"),
)


@dataclass(frozen=True)
class LintOptions:
    #: The git commit that a change is measured from.
    base: str | None = None
    variants: tuple[str, ...] = ()
    #: Also what only conda-forge asks for.
    for_conda_forge: bool = False


def lint(recipes: Sequence[Recipe], options: LintOptions, services: Services) -> list[Diagnostic]:
    if not recipes:
        return []
    renders = {recipe: render_all_variants(recipe, services, options.variants) for recipe in recipes}
    pins = {recipe: each.jobs[0].pins if each.jobs else {} for recipe, each in renders.items()}
    theirs = smithy.smithy_findings(pins, services)
    left_out = () if options.for_conda_forge else smithy.CONDA_FORGE_ONLY
    findings = [
        finding
        for recipe, rendered in renders.items()
        for finding in _not_allowed(
            recipe, [*_own_findings(recipe, rendered, options, services), *theirs[recipe]]
        )
        if finding.rule not in left_out
    ]
    # One fault shows in many jobs.
    distinct = {(each.file, each.line, each.rule, each.message): each for each in reversed(findings)}
    return [distinct[key] for key in sorted(distinct)]


def fixes(recipes: Sequence[Recipe], findings: Sequence[Diagnostic]) -> Iterator[Edit]:
    for recipe in recipes:
        if fixable := [each for each in findings if each.fix and each.file == recipe.file]:
            before = after = recipe_edit.read_exactly(recipe.file)
            for finding in fixable:
                with suppress(recipe_edit.NotWrittenError):
                    after = finding.fix(after) if finding.fix else after
            if after != before:
                yield Edit(recipe, before, after, ", ".join(dict.fromkeys(each.rule for each in fixable)))


def _own_findings(
    recipe: Recipe, rendered: Rendered, options: LintOptions, services: Services
) -> Iterator[Diagnostic]:
    for diagnostic, places in rendered.diagnostics.items():
        is_partial = diagnostic.fails and rendered.jobs and places
        yield _with_line(diagnostic, f" (in {', '.join(places[:3])})" if is_partial else "")
    yield from _collisions(rendered.jobs)
    subject = Subject(recipe, rendered.jobs, _owners(recipe, rendered, options, services), options.base)
    # An unreadable recipe is reported above.
    with suppress(InputError):
        if not (
            rendered.jobs or options.variants or any(diagnostic.fails for diagnostic in rendered.diagnostics)
        ):
            line = recipe.line_of("build", "skip") or recipe.line_of("recipes", "variants")
            hint = "Fix its `skip`, or add a variant that it supports."
            yield subject.finding("never-built", line, "no variant builds it on any platform", hint)
        for rule in _RULES:
            yield from rule(subject)


def _with_line(diagnostic: Diagnostic, where: str = "") -> Diagnostic:
    return replace(diagnostic, line=diagnostic.line or 1, message=diagnostic.message + where)


def _collisions(jobs: Sequence[Job]) -> Iterator[Diagnostic]:
    """Platform by platform, as a build would meet them."""
    try:
        for subdir in dict.fromkeys(job.subdir for job in jobs):
            collapse([job for job in jobs if job.subdir == subdir], silent)
    except DiagnosticError as error:
        yield _with_line(error.diagnostic)


def _owners(
    recipe: Recipe, rendered: Rendered, options: LintOptions, services: Services
) -> dict[str, set[str]]:
    """Two recipes may build one name under different variants, but not under the same."""
    built = {(output.name, job.variant) for job in rendered.jobs for output in job.outputs}
    owners = {name: {recipe.name} for name, _ in built}
    for other in services.workspace.recipes.values():
        if other.name != recipe.name and any(map(other.might_build, owners)):
            for job in render_all_variants(other, services, options.variants).jobs:
                for output in (each for each in job.outputs if (each.name, job.variant) in built):
                    owners[output.name].add(other.name)
    return owners


def _not_allowed(recipe: Recipe, findings: list[Diagnostic]) -> list[Diagnostic]:
    try:
        allowed = recipe.scope.lint.allow
    except InputError:
        return findings
    unknown = [
        Diagnostic(
            "unknown-allowance",
            recipe.file,
            recipe.line_of(containing=name) or 1,
            f"`{name}` is not a rule that can be allowed",
            suggest(name, ALLOWABLE),
        )
        for name in allowed
        if name not in ALLOWABLE
    ]
    return [*(each for each in findings if each.rule not in allowed or each.rule not in ALLOWABLE), *unknown]

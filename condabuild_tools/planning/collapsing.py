"""Jobs that would write the same file: built once if they are alike, and refused if they are not."""

import functools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from condabuild_tools.core.diagnostic import Diagnostic, DiagnosticError
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.events import Notice, Report
from condabuild_tools.core.job import SECTIONS, Job, Output
from condabuild_tools.core.lock import Lock
from condabuild_tools.core.specs import matches, name_of
from condabuild_tools.workspace.recipes import Recipe

_SCRIPT_SUFFIXES = (
    ".yaml",
    ".yml",
    ".sh",
    ".bat",
    ".py",
    ".ps1",
    ".cmake",
    ".bash",
    ".mk",
    "akefile",
    "CMakeLists.txt",
)
_VARIABLE = re.compile(r"""(?:\$(?:ENV)?[{(]?|%|(?:environ(?:\.get\(|\[)|getenv\()\s*["'])(\w+)""")


def script_text(recipe_folder: Path, files: Mapping[str, str]) -> str:
    """The recipe and the scripts among its files."""
    scripts = tuple(item for item in files.items() if item[0].endswith(_SCRIPT_SUFFIXES))
    return _text_of(recipe_folder, scripts)


@functools.lru_cache(maxsize=1024)
def _text_of(folder: Path, names_and_hashes: tuple[tuple[str, str], ...]) -> str:
    files = (folder / name for name, _ in names_and_hashes if name != "conda_build_config.yaml")
    return "\n".join(file.read_text(errors="replace") for file in files if file.is_file())


def pins_in_scripts(job: Job) -> dict[str, object]:
    """conda-build exports every pin to scripts, yet looks for their use only in build.sh and bld.bat."""
    named = set(_VARIABLE.findall(script_text(job.recipe_file.parent, job.files)))
    return {key: value for key, value in job.config.items() if key in named and key != "target_platform"}


def collapse(jobs: Sequence[Job], report: Report) -> list[Job]:
    """`jobs` come in order, and so does the result."""
    kept: dict[str, Job] = {}
    stand_in: dict[str, str] = {}
    writers: dict[str, tuple[str, Output]] = {}
    for given in jobs:
        job = replace(given, needs=tuple(dict.fromkeys(stand_in[need] for need in given.needs)))
        job = _with_each_file_once(job)
        rivals = [(output, *writers[output.dist]) for output in job.outputs if output.dist in writers]
        for output, rival_id, rival_output in rivals:
            if difference := next(_differences(kept[rival_id], rival_output, job, output, kept), None):
                raise _collision(kept[rival_id], job, output, difference)
        if rivals and len(rivals) == len(job.outputs) and len({rival for _, rival, _ in rivals}) == 1:
            twin = kept[rivals[0][1]]
            _warn_of_unequal_env(twin, job, report)
            if job.test_container not in ("", twin.test_container):
                text = f"{twin.id} also stands for {job.variant}, so it is not tested in {job.test_container}"
                report(Notice(text, warning=True))
            others = (*twin.shared_with, job.variant) if job.variant != twin.variant else twin.shared_with
            own = {each.spec for each in twin.constraints}
            further = [c for c in job.constraints if c.spec not in own and job.platform != "noarch"]
            kept[twin.id] = replace(
                twin,
                shared_with=tuple(dict.fromkeys(others)),
                shared_constraints=tuple(dict.fromkeys((*twin.shared_constraints, *further))),
                optional=twin.optional and job.optional,
            )
            stand_in[job.id] = twin.id
        else:
            kept[job.id] = job
            stand_in[job.id] = job.id
            writers |= {output.dist: (job.id, output) for output in job.outputs if output.dist not in writers}
    return list(kept.values())


def check_shared_solve(job: Job, lock: Lock) -> None:
    """A job that stands for several variants must have been solved as each of them would have it."""
    for constraint in job.shared_constraints:
        for package in lock.packages("host") if constraint.from_pin else lock.packages("build", "host"):
            if package.name == constraint.name and not matches(
                constraint.spec, package.version, package.build
            ):
                raise RecipesError(
                    f"{job.variant} and {', '.join(job.shared_with)} would write the same filename, but "
                    f"differ in {package.name}: {package.version} and "
                    f"`{constraint.spec}` ({constraint.origin})",
                    hint="Put {{ variant_name }} into `build: string:`.",
                    file=job.recipe_file,
                )


def _with_each_file_once(job: Job) -> Job:
    """conda-build renders a noarch output for each Python, and packages only the last."""
    kept: dict[str, Output] = {}
    for output in job.outputs:
        if difference := next(_output_differences(kept.get(output.dist, output), output), None):
            raise _collision(job, job, output, difference)
        kept[output.dist] = output
    return replace(job, outputs=tuple(kept.values()))


def _unequal(kind: str, first: Mapping[str, object], second: Mapping[str, object]) -> Iterator[str]:
    for key in sorted(first.keys() | second.keys()):
        if first.get(key) != second.get(key):
            yield f"{kind}`{key}` ({first.get(key, 'not set')} and {second.get(key, 'not set')})"


def _output_differences(first: Output, output: Output) -> Iterator[str]:
    ignored = ["python", "target_platform"] if output.subdir == "noarch" else []
    # A Python that only runs the build makes no other package. With no host section it would export its ABI.
    host = output.requirements["host"]
    if host and "python" not in map(name_of, (*host, *output.requirements["run"])):
        ignored.append("python")
    pins = [{k: v for k, v in each.pins.items() if k not in ignored} for each in (first, output)]
    yield from _unequal("", *pins)
    if first.requirements["run"] != output.requirements["run"]:
        yield "their run requirements"


def _differences(
    first: Job, first_output: Output, second: Job, output: Output, jobs: Mapping[str, Job]
) -> Iterator[str]:
    if first.recipe != second.recipe:
        yield "their recipe"
    yield from _output_differences(first_output, output)
    if first.variant == second.variant:
        return
    yield from _unequal("", pins_in_scripts(first), pins_in_scripts(second))
    words = set(re.findall(r"\w+", script_text(first.recipe_file.parent, first.files)))
    yield from _unequal(
        "the variable ", *({k: v for k, v in job.env.items() if k in words} for job in (first, second))
    )
    is_noarch = output.subdir == "noarch"
    required = {name_of(spec) for spec in first.specs(*(["run"] if is_noarch else SECTIONS[:3]))}
    bound = [
        {
            name: [c.spec for c in job.constraints if c.name == name and not (is_noarch and c.from_pin)]
            for name in required
        }
        for job in (first, second)
    ]
    yield from _unequal(
        "the constraint on ", *({k: ", ".join(v) for k, v in each.items() if v} for each in bound)
    )
    if not is_noarch:
        yield from _unequal("", *({"container": job.container or "none"} for job in (first, second)))
        linked = {name_of(spec) for spec in first.specs("build", "host")}
        dependencies = [
            {o.name: o.build for need in job.needs for o in jobs[need].outputs if o.name in linked}
            for job in (first, second)
        ]
        yield from _unequal("the build of ", *dependencies)


def _collision(first: Job, second: Job, output: Output, difference: str) -> DiagnosticError:
    recipe = Recipe(second.recipe, second.recipe_file)
    who = f"{first.id} and {second.id} would both" if first is not second else f"{first.id} would twice"
    message = f"{who} write {output.dist}.conda, but they differ in {difference}"
    if first.recipe != second.recipe:
        hint = "Rename the package in one of the recipes."
    elif first.variant != second.variant:
        hint = "Put {{ variant_name }} or {{ PKG_HASH }} with what differs into `build: string:`."
    else:
        hint = "Put what differs, or h{{ PKG_HASH }}, into `build: string:`."
    line = recipe.line_of("build", "string") or recipe.line_of("build") or recipe.line_of("package")
    return DiagnosticError(Diagnostic("same-filename", recipe.file, line, message, hint))


def _warn_of_unequal_env(twin: Job, job: Job, report: Report) -> None:
    """A compiler or setup.py may read a variable that the recipe never names."""
    names = [key for key in sorted({*twin.env, *job.env}) if twin.env.get(key) != job.env.get(key)]
    if names and job.platform != "noarch" and job.specs("build", "host") and not twin.shared_with:
        text = (
            f"{twin.id} also stands for {job.variant}, which sets {', '.join(names)} differently. "
            "If that changes the package, put {{ variant_name }} into its build string."
        )
        report(Notice(text, warning=True))

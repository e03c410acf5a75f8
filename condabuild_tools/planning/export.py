"""Writes a job as a folder that plain conda-build or rattler-build can build."""

import json
import shlex
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from condabuild_tools.core.errors import InputError
from condabuild_tools.core.job import Job
from condabuild_tools.core.recipe_source import RecipeSource, text_of
from condabuild_tools.core.specs import name_of
from condabuild_tools.planning.staging import stage_job, write_config
from condabuild_tools.planning.v1_sources import with_sources
from condabuild_tools.solving.services import Services
from condabuild_tools.solving.virtual_packages import override_variables


def export_jobs(jobs: Sequence[Job], folder: Path, services: Services) -> list[tuple[Job, str]]:
    """One job goes into `folder`, several into a subfolder each. Returns the command that builds each."""
    if folder.exists() and any(folder.iterdir()):
        raise InputError("is not empty", file=folder, hint="Export into a new folder.")
    places = [folder / job.id.replace("/", "--") if len(jobs) > 1 else folder for job in jobs]
    return [(job, _export(job, place, services)) for job, place in zip(jobs, places, strict=True)]


def _export(job: Job, folder: Path, services: Services) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        staged = stage_job(job, Path(scratch))
        # Files that the recipe names above itself keep their place around it.
        top = staged.parents[1] if any(name.startswith("../") for name in job.files) else staged
        shutil.copytree(top, folder, symlinks=True, dirs_exist_ok=True)
        folder /= staged.relative_to(top)
        if top != staged and not folder.with_name(job.recipe).exists():
            folder = folder.rename(folder.with_name(job.recipe))
    channels = [
        word
        for source in services.sources
        for word in ("-c", source.url if source.url.startswith("file:") else source.name)
    ]
    settings = (*job.env.items(), *override_variables(job.virtual_packages).items())
    variables = [f"{name}={value}" for name, value in settings]
    if job.is_v1:
        _relocate_v1_sources(job, folder / "recipe.yaml")
        (folder / "pins.yaml").write_text(json.dumps(job.config, indent=2))
        command = ["rattler-build", "build", "-r", str(folder), "--ignore-recipe-variants"]
        command += ["-m", str(folder / "pins.yaml"), *channels]
    else:
        _write_additions(job, folder)
        command = ["conda-build", str(folder), "--override-channels", *channels]
    return shlex.join(["env", *variables, *command] if variables else command)


def _write_additions(job: Job, folder: Path) -> None:
    """conda-build reads these two files by itself. It knows no constraints, so they join the requirements."""
    required = {
        section: {name_of(spec) for spec in job.requirements.get(section, ())}
        for section in ("build", "host", "run")
    }
    bounds = {
        section: [
            c.spec for c in job.constraints if c.name in names and not (c.from_pin and section == "run")
        ]
        for section, names in required.items()
    }
    additions: dict[str, object] = (
        {"build": {"script_env": [f"{k}={v}" for k, v in job.env.items()]}} if job.env else {}
    )
    if any(bounds.values()):
        additions["requirements"] = {section: specs for section, specs in bounds.items() if specs}
    if additions:
        write_config(folder / "recipe_append.yaml", additions)
    if _has_sources_elsewhere(job):
        write_config(folder / "recipe_clobber.yaml", {"source": _exported_sources(job)})


def _has_sources_elsewhere(job: Job) -> bool:
    """Whether the exported text alone would lead to another source, or to none."""
    paths = (Path(text_of(source, key)) for source in job.sources for key in ("path", "git_url", "git"))
    return bool(job.source_choices) or any(
        path.is_absolute() and not path.is_relative_to(job.recipe_file.parent) for path in paths
    )


def _exported_sources(job: Job) -> list[RecipeSource]:
    return [{key: value for key, value in source.items() if key != "commit"} for source in job.sources]


def _relocate_v1_sources(job: Job, file: Path) -> None:
    if _has_sources_elsewhere(job):
        text = with_sources(
            file.read_text(encoding="utf-8"), _exported_sources(job), job.recipe_file.parent, job.used_pins
        )
        file.write_text(text, encoding="utf-8")

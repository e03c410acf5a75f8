"""Plans the job that built a package, as nearly as today's workspace allows, and says what has changed."""

import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from condabuild_tools.audit.diff import Difference, differences
from condabuild_tools.building import build_paths
from condabuild_tools.building.inputs import own_inputs
from condabuild_tools.building.options import ENGINES, BuildOptions
from condabuild_tools.building.prepare import PreparedJob, job_variables
from condabuild_tools.building.provenance import (
    of_kind,
    public_files,
    public_pins,
    public_variables,
    source_hash,
)
from condabuild_tools.core.archive import format_of, read_info, split_filename
from condabuild_tools.core.errors import InputError, RecipesError
from condabuild_tools.core.job import Constraint, Job, SourceChoice
from condabuild_tools.core.provenance import Provenance
from condabuild_tools.planning.jobs import Cell, jobs_of
from condabuild_tools.planning.selection import Selection
from condabuild_tools.planning.staging import recipe_files, write_config
from condabuild_tools.solving.services import Services
from condabuild_tools.workspace import yaml_file
from condabuild_tools.workspace.recipes import Recipe

#: One value for each pin, with conda-build's defaults. A recipe with `outputs` also has the job's own file.
_OUTPUT_PINS = "info/recipe/conda_build_config.yaml"
_JOB_PINS = "info/recipe/parent/conda_build_config.yaml"
#: Their values are mappings or have a meaning of their own, so a record's text cannot stand for them.
_NOT_PLAIN_PINS = ("pin_run_as_build", "target_platform", "variant_name", "zip_keys")


@dataclass(frozen=True)
class Wanted:
    """A package to build again."""

    filename: str
    record: Provenance
    #: The folder that it was built in, where that is known.
    folder: Path | None
    #: What stands for the sources that were folders of the build machine.
    sources: Sequence[Path] = ()

    def options(self, given: BuildOptions) -> BuildOptions:
        return replace(given, engine=self.record.engine) if self.record.engine in ENGINES else given


@dataclass(frozen=True)
class _Candidate:
    job: Job
    cell: Cell
    selection: Selection
    pins: Mapping[str, str]
    #: How far it is from the record. Less is nearer, and all zeros is the very job.
    distance: tuple[int, ...]


def recorded_job(wanted: Wanted, recipe: Recipe, services: Services) -> Job:
    """Find the variant, release and Python whose job is nearest to the record."""
    record, search = wanted.record, _Search(wanted, recipe, services)
    for source in record.sources:
        if source.kind == "git":
            services.git.show_only(source.commit, source.branch, source.tags)
    found = search.nearest()
    if found.pins != record.pins:
        found = min([found, *search.with_recorded_pins(found)], key=lambda each: each.distance)
    if split_filename(wanted.filename).name not in (each.name for each in found.job.outputs):
        raise RecipesError(f"no longer builds {split_filename(wanted.filename).name}", file=recipe.file)
    from_pins = (each for each in found.job.constraints if each.from_pin)
    constraints = (*_constraints_of(record), *from_pins)
    flags = replace(
        found.job.flags,
        package_format=format_of(wanted.filename),
        zstd_compression_level=record.zstd_compression_level,
    )
    return replace(
        found.job,
        constraints=constraints,
        stated_versions=record.stated_versions,
        flags=flags,
        container=record.container,
        test_container="",
    )


class _Search:
    def __init__(self, wanted: Wanted, recipe: Recipe, services: Services) -> None:
        self._wanted = wanted
        self._recipe = recipe
        self._services = services
        self._files = recipe_files(recipe, services)

    def nearest(self) -> _Candidate:
        record, found = self._wanted.record, []
        selection = Selection(
            machines=(record.build_platform,),
            sources={self._recipe.name: _source_choices(self._wanted)},
            relabel=record.relabel,
        )
        family = self._services.workspace.releases.of(self._recipe.name)
        for variant in self._variants():
            for release in (None, *(each.name for each in family)):
                cell = Cell(self._recipe, variant, record.platform)
                for candidate in self._candidates(cell, replace(selection, release=release)):
                    if not any(candidate.distance):
                        return candidate
                    found.append(candidate)
        if not found:
            variant = f" under {record.variant}" if record.variant else ""
            raise RecipesError(f"no longer has a job for {record.platform}{variant}", file=self._recipe.file)
        return min(found, key=lambda each: each.distance)

    def with_recorded_pins(self, near: _Candidate) -> list[_Candidate]:
        """Plan it again with the pins that have moved since, or that -m or --python gave."""
        pins = {
            # Only a pin that the outputs alone use can have had several values.
            key: [value] if key in near.job.pins else value.split(", ")
            for key, value in self._wanted.record.pins.items()
            if value != near.pins.get(key) and key not in _NOT_PLAIN_PINS and not value.startswith("(")
        }
        with tempfile.TemporaryDirectory() as folder:
            file = write_config(Path(folder, "recorded_pins.yaml"), pins)
            return list(self._candidates(near.cell, replace(near.selection, variant_files=(file,))))

    def _variants(self) -> list[str]:
        variants, recorded = self._services.workspace.variants, self._wanted.record.variant
        if recorded:
            return [recorded] if recorded in variants else []
        return sorted(variants, key=lambda name: not variants[name].own.default)

    def _candidates(self, cell: Cell, selection: Selection) -> Iterator[_Candidate]:
        wanted, services = self._wanted, self._services
        name, version, _ = split_filename(wanted.filename)
        jobs, _ = jobs_of(cell, self._files, selection, selection.relabel, services)
        for job in (each for each in jobs if not each.skip):
            inputs = own_inputs(job, "", {}, job_variables(job, services), ())
            pins, folder = public_pins(inputs), build_paths.path_for(job.id, services.cache)
            distance = (
                not any(each.name == name for each in job.outputs),
                not any(each.version == version for each in job.outputs),
                len(differences(wanted.record.pins, pins)),
                len(differences(wanted.record.variables, public_variables(inputs, job))),
                bool(wanted.folder and wanted.folder.name != folder.name),
            )
            yield _Candidate(job, cell, selection, pins, distance)


def _source_choices(wanted: Wanted) -> tuple[SourceChoice, ...]:
    sources = list(enumerate(wanted.record.sources))
    at_commits = [SourceChoice(ref=each.commit, position=at) for at, each in sources if each.kind == "git"]
    folders = [at for at, each in sources if each.kind == "path" and not each.name]
    if len(wanted.sources) > len(folders):
        raise InputError(f"--source has nothing to replace: the package had {len(folders)} local sources")
    given = zip(folders, wanted.sources, strict=False)
    return (*at_commits, *(SourceChoice(path=path, position=at) for at, path in given))


def _constraints_of(record: Provenance) -> Iterator[Constraint]:
    for name, specs in record.constraints.items():
        for spec in re.split(rf", (?={re.escape(name)}\b)", specs):
            yield Constraint(spec, "the package's record")


def with_packaged_pins(job: Job, package: Path) -> Job:
    """Give a job all the pins that conda-build wrote into the package, also those that it did not use."""
    texts = {} if job.is_v1 else read_info(package, _JOB_PINS, _OUTPUT_PINS)
    if not texts:
        return job
    name = _JOB_PINS if _JOB_PINS in texts else _OUTPUT_PINS
    packaged = yaml_file.parse(texts[name].decode(errors="replace"), package / name).data
    if not isinstance(packaged, dict):
        raise InputError(f"has an {name} that is not a mapping", file=package)
    if name == _JOB_PINS:
        return replace(job, config=packaged)
    zipped = {key for group in job.config.get("zip_keys", []) for key in group}
    config = {key: values for key, values in job.config.items() if key in packaged or key in zipped}
    for key, value in packaged.items():
        is_unused = key not in job.used_pins and key != "target_platform"
        if is_unused and isinstance(value, str) and len(job.config.get(key, [])) <= 1:
            config[key] = [value]
    return replace(job, config=config)


def changes_since(record: Provenance, prepared: PreparedJob) -> list[str]:
    """Say how the inputs that are known before a solve differ from the recorded ones."""
    job, inputs = prepared.job, prepared.record.inputs
    settings = of_kind(inputs, "setting")
    changes = [f"recipe {_verb(each)}: {each.name}" for each in differences(record.files, public_files(job))]
    if record.source_hash != source_hash(inputs, job):
        checkouts = [each.commit for each in record.sources if each.kind == "path" and each.commit]
        changes.append("source changed" + "".join(f"; it was a checkout of {each}" for each in checkouts))
    variables = differences(record.variables, public_variables(inputs, job))
    changes += [f"variable {_verb(each)}: {each.name}" for each in variables]
    tools = {"toolchain": record.toolchain, "pipeline version": str(record.pipeline)}
    for kind, old, new in (
        ("pin ", record.pins, public_pins(inputs)),
        ("host tool ", record.host_tools, of_kind(inputs, "host tool")),
        ("", tools, {key: settings[key] for key in tools}),
    ):
        moved = differences(old, new)
        changes += [f"{kind}{each.name}: {each.old or 'none'} -> {each.new or 'none'}" for each in moved]
    return changes


def _verb(change: Difference[str]) -> str:
    return {"+": "added", "-": "removed", "~": "changed"}[change.sign]

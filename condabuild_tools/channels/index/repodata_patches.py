"""Corrections to the index that leave the package files as they are."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from condabuild_tools.channels.channel import filename_of, subdir_of
from condabuild_tools.core.metadata import RepodataRecord
from condabuild_tools.core.specs import name_of, parse
from condabuild_tools.workspace import yaml_file
from condabuild_tools.workspace.formats import Versioned
from condabuild_tools.workspace.yaml_file import Strict, TextOrList


def _valid_specs(specs: list[str]) -> list[str]:
    for spec in specs:
        parse(spec)
    return specs


def _valid_bounds(specs: list[str]) -> list[str]:
    for spec in specs:
        if parse(spec).version is None or parse(spec).build or "|" in spec:
            raise ValueError(f"`{spec}` must be a name and a version bound, such as `mkl <2024`")
    return specs


Specs = Annotated[TextOrList, AfterValidator(_valid_specs)]


#: A patch as the state file and the journal keep it: the keys that are set.
PatchJson = dict[str, str | bool | list[str]]


class Patch(Strict):
    match: Specs = Field(default=[], description="Packages, as match specs")
    file: TextOrList = Field(default=[], description="Or file names, as globs")
    subdir: TextOrList = Field(default=["*"], description="Only on these subdirs")
    reason: str = ""
    yank: bool = Field(default=False, description="Leave the index; the file stays for locked environments")
    tighten: Annotated[TextOrList, AfterValidator(_valid_bounds)] = Field(
        default=[], description="Bounds added to requirements that the package has"
    )
    add_depends: Specs = Field(default=[], description="Further requirements")
    remove_depends: TextOrList = Field(default=[], description="Package names")
    add_constrains: Specs = Field(default=[], description="Further run constraints")

    @model_validator(mode="after")
    def _selects_and_acts(self) -> Self:
        if not self.match and not self.file:
            raise ValueError("a patch needs `match` or `file`")
        if not (self.yank or self.tighten or self.add_depends or self.remove_depends or self.add_constrains):
            raise ValueError(
                "a patch needs `yank`, `tighten`, `add_depends`, `remove_depends` or `add_constrains`"
            )
        return self

    def as_json(self) -> PatchJson:
        return self.model_dump(exclude_defaults=True)

    def acts_like(self, other: "Patch") -> bool:
        return self.model_dump(exclude={"reason"}) == other.model_dump(exclude={"reason"})

    def selects(self, key: str, record: RepodataRecord) -> bool:
        return any(fnmatchcase(subdir_of(key), glob) for glob in self.subdir) and (
            any(fnmatchcase(filename_of(key), glob) or fnmatchcase(key, glob) for glob in self.file)
            or any(satisfies(record, spec) for spec in self.match)
        )


class PatchesFile(Versioned):
    patches: list[Patch] = Field(default=[], description="Applied in order")


def load_patches(path: Path) -> list[Patch]:
    return yaml_file.load(path).validate(PatchesFile).patches


def satisfies(record: RepodataRecord, spec: str) -> bool:
    """Say whether a package matches a spec."""
    if name_of(spec) != record["name"].lower():
        return False
    from rattler import BuildString, PackageRecord

    fields = (
        record["name"],
        record["version"],
        BuildString.new_unchecked(record["build"]),
        record.get("build_number", 0),
    )
    return parse(spec).matches(PackageRecord(*fields, record.get("subdir", "noarch")))


def patched(key: str, original: RepodataRecord, patches: Sequence[Patch]) -> RepodataRecord | None:
    """Return the record that clients should see, or None if it is yanked."""
    record = original
    for patch in patches:
        if not patch.selects(key, original):
            continue
        if patch.yank:
            return None
        depends = [spec for spec in record.get("depends") or [] if name_of(spec) not in patch.remove_depends]
        constrains = record.get("constrains") or []
        for bound in patch.tighten:
            depends, constrains = _tightened(depends, bound), _tightened(constrains, bound)
        record = {**record, "depends": list(dict.fromkeys([*depends, *patch.add_depends]))}
        if constrains or patch.add_constrains:
            record["constrains"] = list(dict.fromkeys([*constrains, *patch.add_constrains]))
    return record


def yank_reason(key: str, record: RepodataRecord, patches: Sequence[Patch]) -> str:
    return next(
        (each.reason for each in patches if each.yank and each.reason and each.selects(key, record)), ""
    )


def _tightened(specs: Sequence[str], bound: str) -> list[str]:
    result = []
    for spec in specs:
        if name_of(spec) != name_of(bound):
            result.append(spec)
        elif "[" in spec:
            result += [spec, bound]
        else:
            old, limit = parse(spec), str(parse(bound).version)
            # `,` binds tighter than `|`, so each alternative gets the bound.
            choices = str(old.version or "*").split("|")
            versions = "|".join(limit if choice == "*" else f"{choice},{limit}" for choice in choices)
            result.append(" ".join(filter(None, (name_of(spec), versions, old.build))))
    return result

"""The record that each release leaves in `releases/ID/release.json`."""

import re
import shlex
from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Annotated, Literal, NamedTuple

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from condabuild_tools.channels.documents import encode_document, read_model
from condabuild_tools.channels.stores.store import Store
from condabuild_tools.core.errors import InputError, suggest
from condabuild_tools.core.metadata import RepodataRecord
from condabuild_tools.core.specs import name_of
from condabuild_tools.core.versions import nightly_date_of

RELEASES = "releases"
_ID = r"^\d{8}(\.\d+)?$"


#: A variant on a platform: the users for whom a set must be whole.
class VariantPlatform(NamedTuple):
    variant: str
    platform: str


class _Part(BaseModel):
    # Keys that a later version adds survive a rewrite by this one.
    model_config = ConfigDict(extra="allow", frozen=True, defer_build=True)


class WorkspaceId(_Part):
    """Where something was published from, as hashes, since a channel may be public."""

    #: Of the git remote `origin` and the workspace's place in that repository. Empty if it has none.
    repository: str = ""
    #: Of that remote's host. Empty if it is a name with no dot, as an SSH alias is.
    host: str = ""
    #: Of the machine's name and the workspace's path.
    folder: str = ""


class ReleaseFile(_Part):
    key: str
    sha256: str
    size: int
    #: Only `conda` files are indexed and solved. All are promoted and pruned alike.
    kind: str = "conda"
    name: str = ""
    version: str = ""
    build: str = ""

    @property
    def record(self) -> RepodataRecord:
        """As much of its entry in the index as a release keeps."""
        return {
            "name": self.name,
            "version": self.version,
            "build": self.build,
            "sha256": self.sha256,
            "size": self.size,
        }


class ReleaseJob(_Part):
    id: str
    recipe: str
    variant: str
    platform: str
    python: str | None = None
    optional: bool = False
    #: `left out`: built, but optional and not fit to publish.
    status: Literal["published", "built", "failed", "missing", "left out"]
    reason: str = ""
    tested: bool = False
    #: Each with `package`, `name` and `outcome`. A downstream project's also has `install` and `detail`.
    tests: list[dict[str, str]] = Field(default=[])
    #: The hash of all that the job was built from.
    inputs: str = ""
    #: The same without a nightly's date, which tells whether anything changed from night to night.
    undated_inputs: str = ""
    sources: list[dict[str, str]] = Field(default=[])
    files: list[str] = Field(default=[])

    @property
    def variant_platform(self) -> VariantPlatform:
        return VariantPlatform(self.variant, self.platform)

    def without(self, keys: Collection[str]) -> "ReleaseJob":
        return self.model_copy(update={"files": [key for key in self.files if key not in keys]})


class Install(_Part):
    """An install command that the gate solved, and the machine that it was solved for."""

    variant: str
    platform: str
    python: str | None = None
    virtual_packages: dict[str, str] = Field(default={})
    #: The family's package names, then what else a user must type to get this variant.
    packages: list[str]
    selectors: list[str] = Field(default=[])
    #: The packages that the command leaves out, as others require them.
    implied: list[str] = Field(default=[])
    #: The packages that another of them requires. None in the records of the first release.
    required: list[str] | None = None
    #: For a release below the channel's highest, the specs that ask for it, such as `core=1.0`.
    line: list[str] = Field(default=[])
    #: What tells this variant from the others: the machine, its requirements, build strings or channels.yaml.
    told_by: Literal["machine", "requirements", "builds", "declared"] = "machine"
    #: The release's files that are right for this install.
    expects: list[str]
    #: The channel's files that it took, older ones included.
    takes: list[str] = Field(default=[])

    @property
    def variant_platform(self) -> VariantPlatform:
        return VariantPlatform(self.variant, self.platform)

    @property
    def specs(self) -> list[str]:
        """What a user types after `install`."""
        versions = {name_of(spec): spec for spec in self.line}
        selectors = [_narrowed(spec, versions) for spec in self.selectors]
        narrowing = [*versions.values(), *([f"python={self.python}"] if self.python else []), *selectors]
        unsaid = {*self.implied, *map(name_of, narrowing)}
        return [*(name for name in self.packages if name not in unsaid), *narrowing]

    def takes_any(self, keys: Collection[str]) -> bool:
        return any(key in keys for key in self.takes)

    @property
    def line_name(self) -> str:
        """The versions that its `line` asks for, such as `1.0`."""
        return ", ".join(sorted({spec.rpartition("=")[2] for spec in self.line}))

    @property
    def label(self) -> str:
        return "/".join([self.variant, self.platform, *([f"py{self.python}"] if self.python else [])])


def _narrowed(selector: str, versions: dict[str, str]) -> str:
    """Move a package's spec from `versions` into its `NAME * BUILD`, as pixi takes one spec for a name."""
    name, any_version, build = selector.partition(" * ")
    if not (any_version and name in versions):
        return selector
    wanted = versions.pop(name).removeprefix(name)
    return f"{name} {wanted if wanted.startswith('==') else wanted[1:] + '.*'} {build}"


def _real_date(release_id: str) -> str:
    datetime.fromisoformat(release_id[:8])
    return release_id


def _real_moment(text: str) -> str:
    if datetime.fromisoformat(text).tzinfo is None:
        raise ValueError(f"`{text}` has no time zone")
    return text


class Release(_Part):
    #: The date, with `.2`, `.3` and so on for a later set of the same day.
    id: Annotated[str, Field(pattern=_ID), AfterValidator(_real_date)]
    created: Annotated[str, AfterValidator(_real_moment)]
    #: `withdrawn` was rolled back. `pruned` lingers while other packages need some of its files.
    state: Literal["live", "failed", "withdrawn", "pruned"]
    #: What `recipes release` called it. A nightly has none.
    name: str = ""
    #: The workspace's git commit, with `-dirty` if it had other changes. Empty outside a repository.
    commit: str = ""
    #: The description of each variant that has one.
    descriptions: dict[str, str] = Field(default={})
    #: The later dates on which `nightly --if-changed` found nothing to publish.
    unchanged_on: list[Annotated[str, Field(pattern=r"^\d{8}$"), AfterValidator(_real_date)]] = Field(
        default=[]
    )
    #: When it last found that.
    last_checked: Annotated[str, AfterValidator(_real_moment)] | None = None
    #: The recipes of earlier sets that the workspace still had, though this set was made without them.
    other_recipes: list[str] = Field(default=[])
    #: For each recipe, where its sources came from.
    sources: dict[str, list[dict[str, str]]] = Field(default={})
    #: The other channels that its installs use, in priority order.
    channels: list[str] = Field(default=[])
    jobs: list[ReleaseJob] = Field(default=[])
    files: list[ReleaseFile] = Field(default=[])
    installs: list[Install] = Field(default=[])
    problems: list[str] = Field(default=[])
    promoted_from: str | None = None
    #: None in the records of the first release.
    workspace: WorkspaceId | None = None
    #: Its rollback deleted the files. The record stays so that no rerun publishes them again.
    deleted: bool = False
    #: The variants and platforms whose sets a prune has taken out of it.
    pruned_for: list[VariantPlatform] = Field(default=[])

    @property
    def date(self) -> str:
        return self.id[:8]

    @property
    def order(self) -> tuple[str, int]:
        return self.date, int(self.id[9:] or 1)

    @property
    def folder(self) -> str:
        return f"{RELEASES}/{self.id}"

    @property
    def keys(self) -> set[str]:
        return {file.key for file in self.files}

    @property
    def built_keys(self) -> set[str]:
        """Its own jobs' files. A promoted release also has those that its installs took."""
        return {key for job in self.jobs if job.status == "published" for key in job.files}

    @property
    def takes(self) -> set[str]:
        """The channel's files that its installs took."""
        return {key for install in self.installs for key in install.takes}

    @property
    def variant_platforms(self) -> set[VariantPlatform]:
        return {install.variant_platform for install in self.installs}

    @property
    def is_nightly(self) -> bool:
        return any(nightly_date_of(file.version) == self.date for file in self.files)

    @property
    def title(self) -> str:
        """Its id, after its name if it has one: `1.1.0 (20260301)`."""
        return f"{self.name} ({self.id})" if self.name else self.id

    @property
    def line(self) -> str:
        """For a release below the channel's highest, the versions that ask for it, such as `1.0`."""
        return next((install.line_name for install in self.installs if install.line), "")

    @property
    def package_names(self) -> set[str]:
        return {name for install in self.installs for name in install.packages}

    @property
    def versions(self) -> dict[tuple[str, str], str]:
        """The version of each of its packages, by variant and name."""
        packages = {file.key: file for file in self.files if file.kind == "conda"}
        return {
            (job.variant, packages[key].name): packages[key].version
            for job in self.jobs
            for key in job.files
            if key in packages and job.status == "published"
        }

    def installs_for(self, pair: VariantPlatform) -> list[Install]:
        return [install for install in self.installs if install.variant_platform == pair]

    def main_installs(self) -> dict[str, Install]:
        """Choose one install to show for each variant: on linux-64 if it can, with the newest Python."""

        def preference(install: Install) -> tuple[bool, int, str]:
            return install.platform == "linux-64", len(install.python or ""), install.python or ""

        return dict(sorted({each.variant: each for each in sorted(self.installs, key=preference)}.items()))

    def document(self) -> dict[str, str]:
        return {record_key(self.id): encode_document(self.model_dump())}


def record_key(release_id: str) -> str:
    return f"{RELEASES}/{release_id}/release.json"


def read_releases(store: Store) -> list[Release]:
    """Read all release records, oldest first."""
    ids = (name for name in store.folders(RELEASES) if re.match(_ID, name))
    releases = (read_model(store, record_key(name), Release) for name in ids)
    return sorted(filter(None, releases), key=lambda release: release.order)


def free_id(releases: Sequence[Release], date: str) -> str:
    number = max((release.order[1] for release in releases if release.date == date), default=0) + 1
    return f"{date}.{number}" if number > 1 else date


def live(releases: Sequence[Release]) -> list[Release]:
    return [release for release in releases if release.state == "live"]


def find_release(releases: Sequence[Release], id_or_name: str, channel: str) -> Release:
    """Return the release with that id, or else the last of that name, preferring one that users can get."""
    named = [each for each in releases if each.name == id_or_name]
    found = [each for each in releases if each.id == id_or_name] or live(named) or named
    if not found:
        known = [text for each in releases for text in (each.id, each.name) if text]
        raise InputError(f"`{channel}` has no release {id_or_name}", hint=suggest(id_or_name, known))
    return found[-1]


def install_command(install: Install, channels: Sequence[str]) -> str:
    """Return the `conda install` command that a user types."""
    options = [word for channel in channels for word in ("-c", channel)]
    return shlex.join(["conda", "install", "--strict-channel-priority", *options, *install.specs])


def variant_states(release: Release, yanked: Collection[str] = ()) -> dict[str, str]:
    """Say in one word how each variant fared, for status grids."""
    states = {}
    for variant in sorted({job.variant for job in release.jobs}):
        statuses = {job.status for job in release.jobs if job.variant == variant}
        if release.state == "failed":
            is_blamed = any(problem.startswith(f"{variant}/") for problem in release.problems)
            states[variant] = "failed" if is_blamed or statuses & {"failed", "missing"} else "held back"
        elif "published" not in statuses:
            states[variant] = "failed"
        elif release.state != "live":
            states[variant] = release.state
        elif any(each.takes_any(yanked) for each in release.installs if each.variant == variant):
            states[variant] = "yanked"
        else:
            states[variant] = "published" if statuses == {"published"} else "partial"
    return states

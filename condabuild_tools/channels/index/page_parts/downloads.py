"""The files that the page links to."""

from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import quote

from condabuild_tools.channels.channel import filename_of
from condabuild_tools.channels.evidence_files import attestation_key, sbom_key
from condabuild_tools.channels.release_record import Install, Release
from condabuild_tools.channels.stores.store import Store


@dataclass(frozen=True)
class Download:
    key: str
    size: int
    is_yanked: bool = False

    @property
    def folder(self) -> str:
        return self.key.rpartition("/")[0]

    @property
    def filename(self) -> str:
        return filename_of(self.key)


def link_to(key: str) -> str:
    """Return a relative URL, which stays within the site whatever the key holds. S3 reads `+` as a space."""
    return quote(key.lstrip("/"), errors="replace")


def evidence_beside(store: Store, files: Sequence[Download]) -> dict[str, dict[str, str]]:
    """For each file's key, return the keys of its SBOM and attestation by label, where the store has them."""
    listings = store.files_of_each(sorted({file.folder for file in files}))
    found = {}
    for file in files:
        keys = {"SBOM": sbom_key(file.key), "attestation": attestation_key(file.key)}
        found[file.key] = {
            label: key for label, key in keys.items() if filename_of(key) in listings[file.folder]
        }
    return found


def environment_key(release: Release, install: Install) -> str:
    """Return where a release keeps the environment file of one of its installs."""
    if sum(each.variant == install.variant for each in release.installs) == 1:
        return f"{release.folder}/{install.variant}/environment.yml"
    return f"{release.folder}/{install.variant}/environment-{'-'.join(install.label.split('/')[1:])}.yml"

"""Checks the attestations of all that a channel has, and signs the files that lack a current one."""

import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from condabuild_tools.channels.channel import (
    Change,
    Channel,
    ChannelState,
    PublishedFile,
    Upload,
    filename_of,
)
from condabuild_tools.channels.evidence_files import (
    attestation_fault,
    attestation_key,
    evidence_for,
    read_attestations,
)
from condabuild_tools.channels.package_file import other_file, verify_package
from condabuild_tools.channels.release_record import live, read_releases
from condabuild_tools.core.archive import is_package
from condabuild_tools.core.errors import InputError, RecipesError
from condabuild_tools.core.events import Progress, Report
from condabuild_tools.core.wheel import WHEELS

#: One change holds this many files' evidence in memory, and in the journal.
FILES_AT_ONCE = 200


@dataclass
class Signed:
    keys: list[str] = field(default_factory=list)
    #: For each file that was left unsigned, a sentence that says why.
    refused: list[str] = field(default_factory=list)


def attestation_faults(
    channel: Channel, inventory: Mapping[str, PublishedFile], report: Report
) -> Iterator[str]:
    """Yield a sentence for each listed package and each wheel that no trusted signer has attested."""
    if channel.attestor is None:
        return
    files = {key: each for key, each in inventory.items() if each.visible} | _wheels(channel)
    for done, (key, published) in enumerate(sorted(files.items()), 1):
        if fault := attestation_fault(channel, key, _sha256_of(channel, key, published)):
            yield fault
        report(Progress("checking attestations", done, len(files)))


def unattested_hint(channel: Channel) -> str:
    return (
        "If a file is older than the target's `signing`, and you trust it, run "
        f"`recipes channel sign {channel.name} --unverified`."
    )


def sign_channel(channel: Channel, *, unverified: bool, dry_run: bool, report: Report) -> Signed:
    """Attest each file that the target's present key has not, hidden ones too.

    A file that no trusted signer vouches for may be anyone's, so it is signed only with `unverified`.
    """
    if (attestor := channel.attestor) is None:
        hint = "Give the target a `signing` key in channels.yaml."
        raise InputError(f"`{channel.name}` does not sign", hint=hint)
    files = channel.inventory() | _wheels(channel)
    released = {
        file.key: file.sha256 for each in live(read_releases(channel.documents)) for file in each.files
    }
    signed = Signed()
    pending: dict[str, dict[str, str]] = {}
    for done, (key, published) in enumerate(sorted(files.items()), 1):
        report(Progress("signing", done, len(files)))
        filename, sha256 = filename_of(key), _sha256_of(channel, key, published)
        sigs = read_attestations(channel.documents, key)
        if attestor.is_signed(filename, sha256, sigs):
            continue
        if released.get(key, sha256) != sha256:
            signed.refused.append(f"{key} is not the file that its release published")
        elif (fault := attestor.fault(filename, sha256, sigs)) and not unverified:
            signed.refused.append(f"{key} {fault}")
        else:
            signed.keys.append(key)
            if not dry_run and fault:
                pending[key] = _first_evidence(channel, key, sha256)
            elif not dry_run:
                pending[key] = {attestation_key(key): attestor.sign(filename, sha256, sigs)}
        if len(pending) == FILES_AT_ONCE:
            _write(channel, pending, report)
            pending = {}
    _write(channel, pending, report)
    return signed


def _first_evidence(channel: Channel, key: str, sha256: str) -> dict[str, str]:
    """Read a file to its last byte, as publishing does, and return the evidence that it lacks."""
    with tempfile.TemporaryDirectory() as folder:
        upload = _download(channel, key, Path(folder))
        if upload.sha256 != sha256:
            hint = f"Run `recipes channel verify {channel.name}`."
            raise RecipesError(f"{key} does not have the bytes that the index states", hint=hint)
        if is_package(upload.path):
            upload = verify_package(upload.path)
        return evidence_for(channel, [upload], published=[key])


def _write(channel: Channel, evidence: Mapping[str, Mapping[str, str]], report: Report) -> None:
    def plan(state: ChannelState) -> Change:
        # A prune may have taken some meanwhile.
        kept = (evidence[key] for key in state.find(evidence))
        return Change(documents={key: text for texts in kept for key, text in texts.items()})

    if evidence:
        channel.apply(plan, report)


def _sha256_of(channel: Channel, key: str, published: PublishedFile) -> str:
    if sha256 := published.record.get("sha256"):
        return sha256
    # Old records have only an MD5.
    with tempfile.TemporaryDirectory() as folder:
        return _download(channel, key, Path(folder)).sha256


def _download(channel: Channel, key: str, folder: Path) -> Upload:
    path = folder / Path(filename_of(key)).name
    try:
        channel.download(key, path)
    except FileNotFoundError:
        raise RecipesError(f"{key} is gone from `{channel.name}`") from None
    return other_file(path, key)


def _wheels(channel: Channel) -> dict[str, PublishedFile]:
    if not channel.holds_other_files:
        return {}
    store = channel.documents
    variants = (f"{WHEELS}/{name}" for name in store.folders(WHEELS))
    projects = (f"{variant}/{name}" for variant in variants for name in store.folders(variant))
    return channel.find(
        [
            f"{project}/{name}"
            for project in projects
            for name in store.files(project)
            if name.endswith(".whl")
        ]
    )

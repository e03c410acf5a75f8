"""The SBOM and the attestations that lie beside each file, in the store of a channel's records."""

from collections.abc import Collection, Iterable
from contextlib import closing
from fnmatch import fnmatchcase

from condabuild_tools.channels.channel import Channel, Upload, filename_of
from condabuild_tools.channels.stores.store import Store
from condabuild_tools.core.wheel import WHEELS

_SBOM = ".cdx.json"
_ATTESTATIONS = ".sigs"
#: A bundle takes a few thousand bytes.
MAX_ATTESTATION_BYTES = 1 << 20


def sbom_key(key: str) -> str:
    return key + _SBOM


def attestation_key(key: str) -> str:
    return key + _ATTESTATIONS


def is_evidence(key: str) -> bool:
    return key.endswith((_SBOM, _ATTESTATIONS))


def evidence_for(channel: Channel, uploads: Iterable[Upload], published: Collection[str]) -> dict[str, str]:
    """Return, by key, the evidence that these files lack. `published` names those that are there already."""
    texts = {}
    for upload in uploads:
        key, is_there = upload.key, upload.key in published
        if not (is_there and channel.documents.exists(sbom_key(key))) and (sbom := _sbom_of(upload)):
            texts[sbom_key(key)] = sbom
        if attestor := channel.attestor:
            sigs = read_attestations(channel.documents, key) if is_there else None
            if not attestor.is_signed(filename_of(key), upload.sha256, sigs):
                texts[attestation_key(key)] = attestor.sign(filename_of(key), upload.sha256, sigs)
    return texts


def delete_evidence(store: Store, keys: Iterable[str]) -> None:
    for key in keys:
        store.delete(attestation_key(key))
        store.delete(sbom_key(key))


def attestation_fault(channel: Channel, key: str, sha256: str) -> str | None:
    """Say why a file's attestation does not hold, if the channel is one that signs."""
    if channel.attestor is None:
        return None
    fault = channel.attestor.fault(filename_of(key), sha256, read_attestations(channel.documents, key))
    return fault and f"{key} {fault}"


def read_attestations(store: Store, key: str) -> bytes | None:
    """Read a file's `.sigs`, if it has one. An oversized one is cut short, and so does not parse."""
    content = b""
    try:
        with closing(store.chunks(attestation_key(key))) as chunks:
            for chunk in chunks:
                content += chunk
                if len(content) > MAX_ATTESTATION_BYTES:
                    break
    except FileNotFoundError:
        return None
    return content[:MAX_ATTESTATION_BYTES]


def _sbom_of(upload: Upload) -> str | None:
    from condabuild_tools.channels.wheel_file import read_wheel_sbom
    from condabuild_tools.core.provenance import read_provenance
    from condabuild_tools.evidence.package_sbom import package_sbom

    if upload.record:
        # To find that a .tar.bz2 has none would take as long as verifying it again.
        provenance = read_provenance(upload.path) if upload.has_provenance else None
        sbom = package_sbom(upload.key, upload.record, upload.about, provenance)
    elif fnmatchcase(upload.key, f"{WHEELS}/*/*/*.whl"):
        sbom = read_wheel_sbom(upload.path)
    else:
        return None
    return sbom.of_file(upload.sha256).to_json()

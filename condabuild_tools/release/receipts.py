"""What a job reports to the release: in memory, or as a file beside its packages from another machine."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from condabuild_tools.channels.documents import encode_document, read_document
from condabuild_tools.channels.stores.directory import DirectoryStore
from condabuild_tools.core.errors import InputError
from condabuild_tools.core.files import write_atomically
from condabuild_tools.core.results import JobResult
from condabuild_tools.core.secrets import mask
from condabuild_tools.release.provenance import comparable, inputs_hash, undated_hash
from condabuild_tools.workspace.workspace import Workspace

# Not hidden: CI services leave hidden files out of their artifacts.
RECEIPTS = "receipts"


class Receipt(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    job: str
    subdir: str
    date: str | None
    status: Literal["built", "failed"]
    reason: str = ""
    inputs: str = ""
    undated_inputs: str = ""
    sources: list[dict[str, str]] = Field(default=[])
    tests: list[dict[str, str]] = Field(default=[])
    #: The SHA-256 of each file, by its path beside the receipts folder, which is also its key in a channel.
    files: dict[str, str] = Field(default={})


def receipt_of(result: JobResult, workspace: Workspace) -> Receipt:
    job, record = result.job, result.record
    packages = {f"{each.package.subdir}/{each.package.filename}": each.sha256 for each in record.artifacts}
    return Receipt(
        job=job.id,
        subdir=job.subdir,
        date=job.relabel.nightly_date,
        status="built" if result.succeeded else "failed",
        reason="" if result.succeeded else _without_folders(result.reason.partition("\n")[0], workspace),
        inputs=inputs_hash(comparable(record.inputs, job), job) if result.succeeded else "",
        undated_inputs=undated_hash(comparable(record.inputs, job), job, workspace),
        sources=list(record.sources),
        tests=[
            {"package": test.package, "name": mask(test.name), "outcome": test.outcome}
            for test in record.tests
        ],
        files=packages | {wheel.key: wheel.sha256 for wheel in record.wheels},
    )


def write_receipt(folder: Path, receipt: Receipt) -> Path:
    name = re.sub(r"[^\w.=+-]+", "--", receipt.job)
    file = folder / RECEIPTS / f"{name}.json"
    write_atomically(file, encode_document(receipt.model_dump()))
    return file


def write_receipts(folder: Path, results: Sequence[JobResult], workspace: Workspace) -> list[Path]:
    return [
        write_receipt(folder, receipt_of(each, workspace)) for each in results if each.status != "skipped"
    ]


def read_receipts(folders: Sequence[Path]) -> Iterator[tuple[Receipt, Path]]:
    """Each with the folder that its files are in. A CI service gives each runner's a folder of its own."""
    for path in (path for folder in folders for path in sorted(folder.glob(f"**/{RECEIPTS}/*.json"))):
        try:
            receipt = Receipt.model_validate(read_document(DirectoryStore(path.parent), path.name))
        except ValidationError as error:
            raise InputError(f"is not a receipt ({error.errors()[0]['msg']})", file=path) from error
        if strays := [key for key in receipt.files if not re.fullmatch(r"(\w[\w.+-]*/)+\w[\w.+!-]*", key)]:
            raise InputError(f"`{strays[0]}` is not FOLDER/FILE", file=path)
        yield receipt, path.parent.parent


def _without_folders(text: str, workspace: Workspace) -> str:
    return text.replace(str(workspace.root), ".").replace(str(workspace.cache.root), "CACHE")

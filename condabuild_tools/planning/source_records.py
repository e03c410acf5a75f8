"""Describes a job's sources for a public record: with no folder of this machine and no credentials."""

from contextlib import suppress
from pathlib import Path

from condabuild_tools.core import git
from condabuild_tools.core.job import Job
from condabuild_tools.core.recipe_source import git_url, text_of, urls_of
from condabuild_tools.core.record import SourceRecord
from condabuild_tools.fetching.downloads import filename_of, hashes_of
from condabuild_tools.fetching.git_source import public_name


def source_records(job: Job) -> tuple[SourceRecord, ...]:
    """A local checkout is described as it is now, so ask before the build starts."""
    records = []
    for source in job.sources:
        if url := git_url(source):
            records.append(_of_repository(url, text_of(source, "commit")))
        elif urls_of(source):
            records.append({"file": filename_of(source), **hashes_of(source)})
        elif path := text_of(source, "path"):
            records.append(_of_folder(Path(path)))
    return tuple(records)


def _of_repository(url: str, commit: str) -> SourceRecord:
    record = {"git": public_name(url)}
    if commit:
        record["commit"] = commit
    return record


def _of_folder(folder: Path) -> SourceRecord:
    record = {"path": folder.name}
    if (folder / ".git").exists():
        with suppress(git.GitError):
            record["commit"] = git.head_of(folder)
    return record

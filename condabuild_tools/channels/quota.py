"""Recognises a full disk or quota, however a target reports it."""

import errno
import re
from collections.abc import Iterator
from contextlib import contextmanager

from condabuild_tools.core.errors import RecipesError

_S3_CODES = ("QuotaExceeded", "XMinioAdminBucketQuotaExceeded", "XMinioStorageFull")
# Anaconda answers 402 and WebDAV 507. Others use a status that has more meanings, and explain it.
_STATUSES = (402, 507)
_EXPLANATION = re.compile(r" was answered with 4(?:00|03|13|22) .*(?:quota|disk usage|storage limit)", re.I)


class ChannelFullError(RecipesError):
    """The target has no room for a change."""


@contextmanager
def explaining_quota(channel: str) -> Iterator[None]:
    """Turn a failure for lack of room into an error that says so."""
    try:
        yield
    except RecipesError as error:
        if not is_full(error):
            raise
        raise ChannelFullError(
            f"`{channel}` is full: {error}",
            hint=f"Make room with `recipes channel prune {channel} --keep N`, and run this again. "
            "`recipes nightly --prune-first` makes room before each upload. If even a prune has no room, "
            "raise the quota, or first delete by hand a file that it lists with --dry-run.",
        ) from error


def is_full(error: BaseException) -> bool:
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return True
    if getattr(error, "status", None) in _STATUSES or _EXPLANATION.search(str(error)):
        return True
    if isinstance(response := getattr(error, "response", None), dict):
        status = response.get("ResponseMetadata", {}).get("HTTPStatusCode")
        return response.get("Error", {}).get("Code") in _S3_CODES or status == 507
    cause = error.__cause__ or error.__context__
    return cause is not None and is_full(cause)

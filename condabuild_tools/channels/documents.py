"""The versioned JSON files that we keep in a channel."""

import json
from collections.abc import Mapping
from typing import Any

from condabuild_tools.channels.stores.store import Store
from condabuild_tools.core.errors import RecipesError

FORMAT = 1


def encode_document(content: Mapping[str, object]) -> str:
    """Return the text of a document, with our format number added."""
    return json.dumps({"format": FORMAT, **content}, indent=1, sort_keys=True) + "\n"


def read_document(store: Store, key: str) -> dict[str, Any] | None:
    """Read a document, or return None if there is none. A corrupt or newer one is an error."""
    if (text := store.read(key)) is None:
        return None
    try:
        document: dict[str, Any] = json.loads(text)
        is_newer = document["format"] > FORMAT
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise RecipesError(
            f"{store.location}/{key} is corrupt ({error})", hint="Restore it from a backup, or delete it."
        ) from error
    if is_newer:
        raise RecipesError(f"{store.location}/{key} was written by a newer `recipes`", hint="Upgrade it.")
    del document["format"]
    return document

"""One entry of a recipe's `source` section, in either recipe format."""

from collections.abc import Callable, Mapping

#: The keys are the engine's, and pass through us unread but for those that the functions here name.
RecipeSource = Mapping[str, object]

#: The keys that say where a source is.
_PLACE_KEYS = ("path", "url", "git_url", "git")


def text_of(source: RecipeSource, *keys: str) -> str:
    """Return the value of the first of `keys` that is set, as text; empty if none is."""
    return next((str(source[key]) for key in keys if source.get(key)), "")


def list_of(source: RecipeSource, key: str) -> list[str]:
    """Return a value that may be written as one item or as a list."""
    value = source.get(key) or []
    return [str(each) for each in value] if isinstance(value, list) else [str(value)]


def urls_of(source: RecipeSource) -> list[str]:
    return list_of(source, "url")


def git_url(source: RecipeSource) -> str:
    return text_of(source, "git_url", "git")


def with_places(source: RecipeSource, move: Callable[[str], str]) -> RecipeSource:
    """Pass the source's path or URL through `move`. A list of URLs stays as it is."""
    moved = dict(source)
    for key in _PLACE_KEYS:
        place = source.get(key)
        if place and isinstance(place, str):
            moved[key] = move(place)
    return moved

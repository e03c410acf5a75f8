"""Fetches source archives into a cache that is keyed by their hash."""

import hashlib
import shutil
from pathlib import Path
from urllib.parse import unquote, urlsplit

from condabuild_tools.core.concurrency import locked
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.events import Notice, Report
from condabuild_tools.core.files import digest, mark_used, replacing
from condabuild_tools.core.recipe_source import RecipeSource, text_of, urls_of
from condabuild_tools.core.secrets import for_the_public
from condabuild_tools.fetching.mirrors import Mirrors, archive_name
from condabuild_tools.fetching.transfer import download
from condabuild_tools.workspace.cache import Cache

HASH_KEYS = ("md5", "sha1", "sha224", "sha256", "sha384", "sha512")


def hashes_of(source: RecipeSource) -> dict[str, str]:
    return {key: str(source[key]).lower() for key in HASH_KEYS if source.get(key)}


def filename_of(source: RecipeSource) -> str:
    stated = text_of(source, "fn", "file_name")
    return Path(stated or unquote(urlsplit(urls_of(source)[0]).path)).name or "source"


def name_in_mirror(source: RecipeSource) -> str | None:
    """An archive is mirrored under its sha256, or else its longest hash. One with no hash is not."""
    hashes = {algorithm: value for algorithm, value in hashes_of(source).items() if value.isalnum()}
    if not hashes:
        return None
    algorithm = "sha256" if "sha256" in hashes else list(hashes)[-1]
    return archive_name(algorithm, hashes[algorithm])


def fetch(
    source: RecipeSource, cache: Cache, report: Report, mirrors: Mirrors | None = None, *, again: bool = False
) -> Path:
    """The verified file. One with no hash is fetched anew if `again`."""
    first = urls_of(source)[0]
    if "://" not in first:
        verify(Path(first), source, first)
        return Path(first)
    place = cache.sources / "downloads" / digest(hashes_of(source) or first)[:32]
    with locked(place):
        if place.exists() and (hashes_of(source) or not again):
            try:
                verify(place, source, first)
                mark_used(place)
                return place
            except RecipesError:
                report(Notice(f"{filename_of(source)} is damaged in the cache, so it is fetched again"))
        if mirrors and copy_from_mirrors(source, mirrors, place):
            return place
        problems = []
        for url in urls_of(source):
            try:
                with replacing(place) as partial:
                    download(url, partial, report)
                    verify(partial, source, for_the_public(url))
                return place
            except OSError as error:
                problems.append(for_the_public(f"{url}: {error}"))
    hint = "Check the URL and the network, or give a local copy with --source RECIPE=PATH."
    raise RecipesError("cannot download the source\n" + "\n".join(problems), hint=hint)


def copy_from_mirrors(source: RecipeSource, mirrors: Mirrors, target: Path) -> bool:
    """Write the first copy that has the source's hashes to `target`, and say whether there was one."""
    name = name_in_mirror(source)
    if name is None:
        return False
    for file in mirrors.copies(name):
        try:
            with replacing(target) as partial:
                shutil.copyfile(file, partial)
                verify(partial, source, "it")
            return True
        except RecipesError as error:
            mirrors.report_damage(name, error)
    return False


def verify(path: Path, source: RecipeSource, url: str) -> None:
    for algorithm, expected in hashes_of(source).items():
        with path.open("rb") as stream:
            found = hashlib.file_digest(stream, algorithm).hexdigest()
        if found != expected:
            hint = f"If you trust this file, set `{algorithm}: {found}` in the recipe."
            raise RecipesError(f"{url} has the {algorithm} {found}, not the recipe's {expected}", hint=hint)

"""What a recipe exempts from its engine's check for missing libraries."""

import re
from fnmatch import fnmatchcase

from condabuild_tools.audit.loaders import Loader

# Whether a library is one of a whitelisted folder's cannot be told from its name.
_WHOLE_FOLDER = re.compile(r"([A-Za-z]:)?/.*/\*")


class Whitelist:
    def __init__(self, rendered_recipe: str, loader: Loader) -> None:
        globs = _globs_under("missing_dso_(?:white|allow)list", rendered_recipe)
        self._binaries = _globs_under("overlinking_ignore_patterns", rendered_recipe)
        self._loader = loader
        self._by_name = [loader.name_of(glob) for glob in globs if not _WHOLE_FOLDER.fullmatch(glob)]
        self.has_whole_folder = len(self._by_name) < len(globs)

    def names(self, library: str) -> bool:
        return any(fnmatchcase(self._loader.name_of(library), glob) for glob in self._by_name)

    def exempts(self, binary: str) -> bool:
        return any(fnmatchcase(binary, glob) for glob in self._binaries)


def _globs_under(key: str, rendered_recipe: str) -> list[str]:
    lines = "".join(re.findall(rf"{key}:\r?\n((?: *- .*\n)+)", rendered_recipe)).splitlines()
    return [line.strip().removeprefix("- ").strip("'\"").replace("\\", "/") for line in lines]

"""What a render read beyond the recipe, its pins and its sources. A cached render holds while that does."""

import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from condabuild_tools.core.files import digest
from condabuild_tools.core.secrets import declare_secret, is_secret, mask
from condabuild_tools.planning.text_checks import is_users_variable
from condabuild_tools.planning.tree_hashes import hash_tree
from condabuild_tools.solving.services import Services
from condabuild_tools.toolchain import script_environment
from condabuild_tools.toolchain.driver.messages import Reads
from condabuild_tools.toolchain.driver_client import Handlers

#: The keys of a recipe that may name a folder, of which the package gets all.
_FOR_FOLDERS = ("license_file", "prelink_message")
#: Stands before the path of a folder whose content counts.
_ALL_OF = "all of "
#: These would change what the build's own tools do.
_FOR_TOOLS = re.compile(
    r"(DY)?LD_\w+|PYTHON[A-Z]*|\w*FLAGS|CC|CXX|FC|LD|AR|CPATH|\w*(LIBRARY|INCLUDE|CONFIG)_PATH"
)


def user_variables(names: Sequence[str], services: Services) -> dict[str, str]:
    """Take these variables from the user's environment. An untrusted recipe gets none, even if it asks."""
    for name in filter(is_secret, names):
        declare_secret(name)
    return {} if services.sandboxed else script_environment.passed_in(names)


class ReadsRecorder:
    def __init__(self, given: Collection[str], services: Services) -> None:
        """`given` names the variables that the render starts with."""
        self._given = given
        self._services = services
        self.reads = Reads(variables={}, files={}, unrepeatable="")

    @property
    def handlers(self) -> Handlers:
        return {
            "reads_variable": self._read_variable,
            "reads_file": self._read_file,
            "is_unrepeatable": lambda reason: self.reads.update({"unrepeatable": reason}),
        }

    def files_named_in(self, rendered: object, folder: Path) -> list[str]:
        """Hash the files outside `folder` that the build will read in place, such as a patch or a licence."""
        paths = set()
        for key, path in _absolute_paths(rendered):
            if not path.is_relative_to(folder):
                paths.add(f"{_ALL_OF}{path}" if key in _FOR_FOLDERS else str(path))
                if key == "file" and not path.suffix:
                    # rattler-build adds the suffix to a script's name.
                    paths.add(f"{path}{script_environment.SCRIPT_SUFFIX}")
        contents = (self._read_file(path).rpartition(" -> ")[2] for path in sorted(paths))
        return [content for content in contents if content not in ("", "folder")]

    def _read_variable(self, variable: str) -> str | None:
        # A source's setup.py can look anything up, so only the recipe's own text can ask for these.
        if is_secret(variable) or _FOR_TOOLS.fullmatch(variable):
            return None
        if variable in self._given or not is_users_variable(variable):
            return None
        value = user_variables([variable], self._services).get(variable)
        if value and mask(value, {}) != value:
            self.reads["unrepeatable"] = f"looks up {variable}, which holds a password and is kept from it"
            return None
        self.reads["variables"][variable] = digest(value)
        return value

    def _read_file(self, path: str) -> str:
        return self.reads["files"].setdefault(path, _state_of(path, self._services))


def are_unchanged(reads: Reads, services: Services) -> bool:
    values = user_variables(list(reads["variables"]), services)
    return all(digest(values.get(name)) == was for name, was in reads["variables"].items()) and all(
        _state_of(path, services) == was for path, was in reads["files"].items()
    )


def _absolute_paths(value: object, key: str = "") -> Iterator[tuple[str, Path]]:
    """Yield each value of a rendered recipe that looks like one, with its key."""
    if isinstance(value, dict):
        for name, each in value.items():
            yield from _absolute_paths(each, name)
    elif isinstance(value, list):
        for each in value:
            yield from _absolute_paths(each, key)
    elif isinstance(value, str) and Path(value).is_absolute():
        yield key, Path(value)


def _state_of(name: str, services: Services) -> str:
    path = Path(name.removeprefix(_ALL_OF))
    try:
        if services.sandboxed:
            return "folder" if path.is_dir() else ""
        link = f"{path.readlink()} -> " if path.is_symlink() else ""
        if path.is_file() or (name.startswith(_ALL_OF) and path.is_dir()):
            return link + digest(hash_tree(path, services.cache, frozenset(), follow_links=True))
        return link + ("folder" if path.is_dir() else "")
    except (OSError, ValueError):
        return ""

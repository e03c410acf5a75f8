"""Edits the requirements in the text of a recipe.yaml, which rattler-build has no other way to change."""

from collections.abc import Mapping

from condabuild_tools.core.specs import name_of
from condabuild_tools.planning.v1_sources import round_trip_yaml, text_of_yaml

_SECTIONS = ("build", "host", "run")


def adapted(text: str, by_name: Mapping[str, str]) -> str:
    """Put each spec of `by_name` in the place of those of its name, and take channels off the others.

    A package's own run requirements keep their channels.
    """

    def adapt(spec: str, path: tuple[str, ...]) -> str:
        if name_of(spec) in by_name and spec != name_of(spec):
            return by_name[name_of(spec)]
        is_in_package = "run" in path and "tests" not in path
        return spec if is_in_package else spec.rpartition("::")[2]

    def walk(node: object, path: tuple[str, ...]) -> None:
        if isinstance(node, dict | list):
            for key, each in list(node.items() if isinstance(node, dict) else enumerate(node)):
                inner = (*path, str(key))
                if not isinstance(each, str):
                    walk(each, inner)
                elif key != "if" and _is_requirement(inner):
                    node[key] = adapt(each, inner)

    document = round_trip_yaml().load(text)
    walk(document, ())
    return text_of_yaml(document)


def _is_requirement(path: tuple[str, ...]) -> bool:
    return any(path[at : at + 2] == ("requirements", each) for at in range(len(path)) for each in _SECTIONS)

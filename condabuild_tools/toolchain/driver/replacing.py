"""Replaces a function of conda-build's.

Those are private, which is why its version is locked, why `replace` checks each signature, and why the tests
hold the result equal to the unmodified engine's.
"""

import functools
import inspect
from collections.abc import Callable
from typing import Any

Function = Callable[..., Any]


class UnpatchableError(Exception):
    def __init__(self, cause: str) -> None:
        advice = "Choose another version with `recipes toolchain update`."
        super().__init__(f"`recipes` cannot patch this conda-build: {cause}. {advice}")


def replace(owner: Any, name: str, parameters: str, *importers: Any) -> Callable[[Function], Function]:
    """Put the decorated function, which is given the original first, in the place of `owner.name`."""
    if not all(hasattr(module, name) for module in (owner, *importers)):
        raise UnpatchableError(f"it has no `{name}`")
    original = getattr(owner, name)
    found = " ".join(inspect.signature(original).parameters)
    has_parameters = f"{found} ".startswith(f"{parameters} ")
    if not has_parameters or any(getattr(module, name) is not original for module in importers):
        raise UnpatchableError(f"`{name}` takes ({found}), and ({parameters} ...) is expected")

    def install(replacement: Function) -> Function:
        # So that the same function can be replaced twice.
        @functools.wraps(original, assigned=(), updated=())
        def call(*arguments: Any, **keywords: Any) -> Any:
            return replacement(original, *arguments, **keywords)

        for module in (owner, *importers):
            setattr(module, name, call)
        return replacement

    return install

"""Replaces a function of conda-build's.

Those are private, which is why its version is locked, why `replace` checks each signature, and why the tests
hold the result equal to the unmodified engine's.
"""

import functools
import inspect
from collections.abc import Callable
from typing import Any

Function = Callable[..., Any]


def replace(owner: Any, name: str, parameters: str, *importers: Any) -> Callable[[Function], Function]:
    """Put the decorated function, which is given the original first, in the place of `owner.name`."""
    original = getattr(owner, name)
    found = " ".join(inspect.signature(original).parameters)
    has_parameters = f"{found} ".startswith(f"{parameters} ")
    if not has_parameters or any(getattr(module, name) is not original for module in importers):
        raise RuntimeError(
            f"`recipes` cannot patch this conda-build: `{name}` takes ({found}), and ({parameters} ...) is "
            "expected. Choose another version with `recipes toolchain update`."
        )

    def install(replacement: Function) -> Function:
        # So that the same function can be replaced twice.
        @functools.wraps(original, assigned=(), updated=())
        def call(*arguments: Any, **keywords: Any) -> Any:
            return replacement(original, *arguments, **keywords)

        for module in (owner, *importers):
            setattr(module, name, call)
        return replacement

    return install

"""A conda-build that is not as the patches expect is refused by name."""

import textwrap

import pytest

from condabuild_tools.toolchain.driver.replacing import UnpatchableError, replace


@pytest.mark.parametrize(
    ("name", "parameters", "cause"),
    [("absent", "text", "it has no `absent`"), ("dedent", "path", "`dedent` takes (text), and (path ...)")],
)
def test_a_function_that_is_gone_or_has_changed_is_named(name, parameters, cause):
    with pytest.raises(UnpatchableError, match="recipes toolchain update") as refusal:
        replace(textwrap, name, parameters)
    assert cause in str(refusal.value)

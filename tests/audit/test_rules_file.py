from pathlib import Path

import pytest

from condabuild_tools.core.errors import InputError
from condabuild_tools.workspace import yaml_file
from condabuild_tools.workspace.audit_rules import AuditRules


def rules(text):
    return yaml_file.parse(text, Path("rules.yaml")).validate(AuditRules)


def test_a_recipe_adds_to_lists_and_replaces_limits():
    variant = rules("forbid_packages: [a]\nmax_size: 2 MB\ncxx11_abi: true\ncuda_architectures: 7.5;8.0+PTX")
    recipe = rules("forbid_packages: b\ncxx11_abi: false\ncuda_architectures: [8.6]")

    both = variant.merged(recipe)

    assert variant.cuda_architectures == ["7.5", "8.0+PTX"]
    assert (both.forbid_packages, both.max_size) == (["a", "b"], 2_000_000)
    assert (both.cxx11_abi, both.cuda_architectures) == (False, ["8.6"])


def test_rules_for_one_package_leave_the_others_alone():
    given = rules("max_size: 1 MB\npackages:\n  lib*: {max_size: 1.5 GiB}")
    assert given.for_package("libtorch").max_size == 3 << 29
    assert given.for_package("pytorch").max_size == 1_000_000


def test_a_recipes_limit_replaces_the_one_that_the_variant_has_for_its_package():
    variant = rules("packages:\n  torch: {max_size: 1 kB, max_glibc: 2.17}")
    both = variant.overruled_by(rules("max_size: 1 MB")).for_package("torch")
    assert (both.max_size, both.max_glibc) == (1_000_000, "2.17")


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("allow:\n  missing-libary: [x]", "Did you mean `missing-library`"),
        ("\nmax_size: big", "expected a size"),
        ("\nmax_glibc: new", "max_glibc"),
    ],
)
def test_a_wrong_rule_is_refused_with_its_line(text, complaint):
    with pytest.raises(InputError, match=complaint) as caught:
        rules(text)
    assert caught.value.line == 2

"""Random recipes give the same packages as under the plain engines."""

import pytest

from tests.comparison.generator import write_recipe

QUICK = (2, 5)


@pytest.mark.parametrize(
    "seed", [seed if seed in QUICK else pytest.param(seed, marks=pytest.mark.slow) for seed in range(200)]
)
def test_a_generated_recipe_shows_no_difference(small, seed):
    write_recipe(small, seed)
    compared = small.run("compare")
    assert "thing/cpu: the same" in compared.out
    assert "the same 0 packages" not in compared.out

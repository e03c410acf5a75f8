import pytest

from condabuild_tools.workspace import near_misses
from tests.support.workspaces import REPOSITORY


def named(pit):
    return {
        each.file.relative_to(pit.root).as_posix(): each.hint for each in near_misses.in_workspace(pit.root)
    }


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        *(
            (f"recipes/new/{name}", "meta.yaml")
            for name in ("meta.yml", "Meta.yaml", "META.YML", "mtea.yaml")
        ),
        *((f"recipes/new/{name}", "meta.yaml") for name in ("meta.yaml.txt", "meta.ymal", "recipe/meta.yml")),
        ("recipes/new/recipes.yaml", "recipe.yaml"),
        ("recipes/new/packaging/meta.yaml", "recipes/NAME/recipe/"),
        ("recipes/meta.yaml", "recipes/NAME/meta.yaml"),
        ("recipes/old/meta.yml", "Merge it into meta.yaml"),
        ("recipes/old/conda_build_config.yml", "conda_build_config.yaml"),
        ("recipes/old/conda-build-config.yaml", "conda_build_config.yaml"),
        ("recipes/old/recipe_append.yml", "recipe_append.yaml"),
        ("recipes/old/Build.sh", "build.sh"),
        ("recipes/old/build.bat", "bld.bat"),
        ("recipes/old/run_tests.py", "run_test.py"),
        ("recipes/v1/variants.yml", "variants.yaml"),
        ("recipes/v1/variant.yaml", "variants.yaml"),
        ("recipes/v1/bld.bat", "build.bat"),
        ("recipes/releases.yml", "releases.yaml"),
        ("recipes/release.yaml", "releases.yaml"),
        ("releases.yaml", "recipes/releases.yaml"),
        ("channels.yml", "Merge it into channels.yaml"),
        ("variants/gpu.yaml.txt", "gpu.yaml"),
        ("variants/gpu.ymal", "gpu.yaml"),
    ],
)
def test_a_near_miss_is_named_with_what_it_should_be(pit, name, advice):
    pit.recipe("old")
    pit.recipe_yaml("v1")
    pit.write(name, "a: b\n")
    ((found, hint),) = named(pit).items()
    assert found == name
    assert advice in hint


def test_a_misnamed_folder_is_named(pit):
    (pit.root / "variants").rename(pit.root / "variant")
    assert named(pit) == {"variant": "Rename it to variants."}


def test_files_that_are_there_on_purpose_are_left_alone(pit):
    pit.recipe("a", "build:\n  script: python run_tests.py\n")
    for name in (
        "run_tests.py",
        "run_test.pl",
        "meta.yaml~",
        "meta.yaml.orig",
        "data.yaml",
        "build.sh",
        "build2.sh",
    ):
        pit.write(f"recipes/a/{name}", "")
    for name in ("recipes/_retired/a/meta.yaml", "recipes/common/beta.yaml", "variants/README.md"):
        pit.write(name, "")
    assert named(pit) == {}
    assert list(near_misses.in_workspace(REPOSITORY)) == []


def test_commands_warn_of_it_and_refuse_where_they_need_the_file(pit):
    pit.write("recipes/a/meta.yml", "")
    warning = "recipes/a/meta.yml: would not be read. Rename it to meta.yaml."
    assert warning in pit.run("list", "--json").err
    assert pit.run("import", "recipes/a", "--json", status=2).json["error"]["file"].endswith("meta.yml")

    inner = pit.write("inner/channels.yml", "").parent
    pit.write("inner/variants/cpu.yaml", "")
    assert "channels.yml: would not be read" in pit.run("-C", inner, "list", status=2).err

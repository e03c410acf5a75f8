"""A feedstock gets the jobs and pins of its own CI."""

import pytest

from condabuild_tools.planning.staging import config_text
from tests.support.git_server import git
from tests.support.workspaces import quick_first

META = """
    package:
      name: probe
      version: "1.0"
    build:
      string: cuda{{ cuda_compiler_version }}_py{{ py }}_h{{ PKG_HASH }}
    requirements:
      build:
        - {{ compiler("c") }}
      host:
        - python
        - liba
      run:
        - __cuda  # [cuda_compiler_version != "None"]
"""
RECIPE_YAML = """
    package:
      name: probe
      version: "1.0"
    requirements:
      build:
        - ${{ compiler("c") }}
      host:
        - python
        - liba
      run:
        - if: cuda_compiler_version != "None"
          then: __cuda
"""
FORMATS = {"meta.yaml": META, "recipe.yaml": RECIPE_YAML}
#: CUDA, the compiler that goes with it, and Python.
ROWS = [("None", "6", "3.11"), ("None", "6", "3.12"), ("12.9", "5", "3.12")]


def write_feedstock(pit, at, name="meta.yaml"):
    pit.write(f"{at}/recipe/{name}", FORMATS[name])
    pit.write(f"{at}/recipe/conda_build_config.yaml", "liba:\n  - '1.0'\n  - '1.1'\n")
    pit.write(f"{at}/conda-forge.yml", "conda_build:\n  pkg_format: '2'\n")
    for subdir in ("linux-64", "linux-aarch64"):
        for cuda, compiler, python in ROWS:
            pins = {
                "c_compiler": ["cc"],
                "c_compiler_version": [compiler],
                "channel_sources": ["conda-forge"],
                "cuda_compiler_version": [cuda],
                "liba": ["1.1" if subdir == "linux-64" else "1.0"],
                "python": [f"{python}.* *_cpython"],
                "target_platform": [subdir],
                "zip_keys": [["c_compiler_version", "cuda_compiler_version"]],
            }
            stem = f"{subdir.replace('-', '_')}_cuda{cuda}python{python}"
            pit.write(f"{at}/.ci_support/{stem}.yaml", config_text(pins))


def rows_of(outcome, keys=("cuda_compiler_version", "c_compiler_version", "python")):
    jobs = outcome.json["jobs"]
    return sorted(tuple(job["pins"][key].removesuffix(".* *_cpython") for key in keys) for job in jobs)


@pytest.mark.parametrize("name", FORMATS)
def test_each_ci_file_is_one_job_and_a_cuda_one_solves(project, offline, name):
    write_feedstock(project, ".", name)
    planned = project.plan("--solve", *offline)
    assert rows_of(planned) == sorted(ROWS)
    assert set(planned.jobs) == {
        f"probe/default/linux-64/py{r[2]}/cuda_compiler_version={r[0]}" for r in ROWS
    }
    assert {job["pins"]["liba"] for job in planned.jobs.values()} == {"1.1"}
    assert "warning" not in planned.err


@pytest.mark.parametrize("name", quick_first(list(FORMATS)))
def test_a_variant_picks_rows_overrides_the_rest_and_says_so(pit, name):
    write_feedstock(pit, "recipes/probe", name)
    pit.write("variants/cpu.yaml", "pins: {python: [3.11, 3.13], c_compiler_version: 5}")
    planned = pit.plan()
    assert rows_of(planned) == [("12.9", "5", "3.13"), ("None", "5", "3.11"), ("None", "5", "3.13")]
    assert "overrides python 3.12, 3.11 -> 3.11, 3.13; c_compiler_version 5, 6 -> 5" in planned.err
    assert planned.jobs["probe/cpu/linux-64/py3.11/cuda_compiler_version=None"]["pins"]["python"].endswith(
        "n"
    )
    pit.write("variants/cpu.yaml", "ci_support: false\npins: {python: 3.12, cuda_compiler_version: None}")
    assert rows_of(pit.plan(), ["liba"]) == [("1.0",), ("1.1",)]


def test_flags_choose_among_the_files(project):
    write_feedstock(project, ".")
    assert rows_of(project.plan("--python", "3.11")) == ROWS[:1]
    assert rows_of(project.plan("--variant", "cuda_compiler_version=12.9")) == ROWS[2:]
    assert rows_of(project.plan("-m", ".ci_support/linux_64_cudaNonepython3.12.yaml")) == ROWS[1:2]
    assert rows_of(project.plan("--variant", "c_compiler_version=5")) == ROWS[2:]
    other = project.plan("-m", ".ci_support/linux_aarch64_cudaNonepython3.12.yaml").job
    assert (other["platform"], other["pins"]["liba"]) == ("linux-aarch64", "1.0")
    stems = ("linux_aarch64_cudaNonepython3.12", "linux_64_cudaNonepython3.11", "linux_64_cuda12.9python3.12")
    several = project.plan(*(f"-m.ci_support/{stem}.yaml" for stem in stems))
    assert rows_of(several, ["liba", "python"]) == [("1.0", "3.12"), ("1.1", "3.11"), ("1.1", "3.12")]


def test_an_edit_that_the_ci_files_hide_is_reported(project):
    write_feedstock(project, ".")
    project.write("recipe/conda_build_config.yaml", "liba:\n  - '2.0'\n")
    assert "`liba: 2.0` has no effect, as .ci_support/ has 1.1" in project.plan("--python", "3.11").err


def test_a_changed_ci_file_counts_as_a_change(small):
    write_feedstock(small, "recipes/probe")
    git(small.root, "init")
    git(small.root, "add", ".")
    git(small.root, "commit", "-m", "First")
    assert not small.plan("--changed-since", "HEAD").jobs
    small.edit("recipes/probe/.ci_support/linux_64_cudaNonepython3.12.yaml", "1.1", "1.0")
    assert small.plan("--changed-since", "HEAD").jobs


def test_a_damaged_ci_file_is_refused_by_name(project):
    write_feedstock(project, ".")
    file = project.write(".ci_support/linux_64_cudaNonepython3.12.yaml", "<<<<<<< ours\na:\n- 1\n")
    assert project.plan(status=2).json["error"]["file"] == str(file)


def test_a_cuda_pin_of_a_variant_declares_the_driver(small):
    small.recipe("app", "requirements:\n  run:\n    - __cuda >=12.4\n")
    small.write("variants/cpu.yaml", "pins: {cuda_compiler_version: 12.6}")
    small.plan("--solve")
    small.write("variants/cpu.yaml", "pins: {cuda_compiler_version: 11.8}")
    assert "virtual_packages" in small.plan("--solve", status=1).err


@pytest.mark.slow
@pytest.mark.parametrize("name", FORMATS)
def test_the_packages_are_those_of_the_plain_engine_given_each_file(project, offline, name):
    write_feedstock(project, ".", name)
    (found,) = project.run("compare", "--json", *offline).json["comparisons"]
    assert (found["packages"], found["differences"]) == (3, [])


@pytest.mark.slow
def test_conda_forge_yml_sets_the_format_unless_a_flag_does(project, offline):
    write_feedstock(project, ".")
    project.write("conda-forge.yml", "conda_build: {pkg_format: 1, error_overlinking: true}\n")
    flags = ["--python", "3.11", *offline]
    assert project.build(*flags).packages[0].suffix == ".bz2"
    again = project.build(*flags, "--package-format", "conda", "--no-error-overlinking")
    assert again.packages[0].suffix == ".conda"
    assert "--error-overlinking" in again.job["reason"]

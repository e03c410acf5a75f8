"""Where a migration writes its pins, and that it leaves all else."""

import json

import pytest

from condabuild_tools.core.errors import InputError
from condabuild_tools.migrating.assigning import with_assignments
from condabuild_tools.migrating.published import admits
from condabuild_tools.migrating.request import Assignment
from condabuild_tools.migrating.yaml_edit import with_value
from condabuild_tools.toolchain.environments import PINNING as PINNING_TOOL
from condabuild_tools.toolchain.environments import provision
from condabuild_tools.workspace.variants import load_variants
from tests.authoring.test_import_export import PINNING
from tests.migrating.support import migrate, numbers, pin, recipe, states
from tests.support.programs import CACHE


@pytest.mark.parametrize(
    ("before", "values", "after"),
    [
        ("pins:\n  a: 1   # why\n  b: 1\n", ["2"], "pins:\n  a: 2   # why\n  b: 1\n"),
        ("pins:\n  a: '1'\n", ["1", "2"], "pins:\n  a: ['1', '2']\n"),
        ("pins:\n  a: 1\n", [">=2,<3"], 'pins:\n  a: ">=2,<3"\n'),
        ("pins:\n  a: &v 1\n  b: *v\n", ["2"], "pins:\n  a: &v 2\n  b: *v\n"),
        ("pins:\n  b: &v 1\n  a: *v # b\n", ["2"], 'pins:\n  b: &v 1\n  a: "2" # b\n'),
        ('pins: {a: [ "1",  "2" ], b: 1}', ["1", "2", "3"], 'pins: {a: [ "1",  "2", "3" ], b: 1}'),
        ("pins: {a: [1, 2, 3]}", ["2", "4"], "pins: {a: [2, 4]}"),
        ("pins: {a: [1, 2, 3]}", ["0", "1"], "pins: {a: [0, 1]}"),
        ("pins:\n  a:\n  - 1 # x\n  - 2 # y\n# z\n", ["2", "3"], "pins:\n  a:\n  - 2 # y\n  - 3\n# z\n"),
        ("pins:\n  a:\n    - 1", ["0", "1", "2"], "pins:\n  a:\n    - 0\n    - 1\n    - 2\n"),
        ("pins:\n    b: 1 # x\n\n# y\nenv: {}\n", ["2"], 'pins:\n    b: 1 # x\n    a: "2"\n\n# y\nenv: {}\n'),
        ("pins: {b: 1}\n", ["true"], "pins: {b: 1, a: true}\n"),
        ("pins: {}\n", ["2"], 'pins: {a: "2"}\n'),
        ("pins:  # none\n\nenv: {}\n", ["2"], 'pins:  # none\n  a: "2"\n\nenv: {}\n'),
        ("pins: ~\n", ["2"], 'pins: {a: "2"}\n'),
        ("description: |\n  é\n", ["2"], 'description: |\n  é\npins:\n  a: "2"\n'),
        ("# nothing", ["2"], '# nothing\npins:\n  a: "2"\n'),
        ("", ["2"], 'pins:\n  a: "2"\n'),
    ],
)
def test_one_value_is_set_and_every_other_byte_stays(before, values, after):
    assert with_value(before, ("pins", "a"), values) == after
    if "\n" in before:
        windows = ["\ufeff" + text.replace("\n", "\r\n") for text in (before, after)]
        assert with_value(windows[0], ("pins", "a"), values) == windows[1]


ZIPPED = {"python": ["3.11", "3.12"], "numpy": ["1", "2"], "zip_keys": [["numpy", "python"]]}


@pytest.mark.parametrize(
    ("assignments", "python", "numpy"),
    [
        ({"python": (["3.12"], False)}, ["3.12"], ["2"]),
        ({"python": (["3.12"], True)}, ["3.11", "3.12"], ["1", "2"]),
        ({"python": (["3.11", "3.13"], False)}, ["3.11", "3.13"], ["1", "2"]),
        ({"numpy": (["3"], False)}, ["3.11", "3.12"], ["3", "3"]),
        ({"python": (["3.13"], True), "numpy": (["2"], True)}, ["3.11", "3.12", "3.13"], ["1", "2", "2"]),
        ({"python": (["3.12"], True), "numpy": (["2"], True)}, ["3.11", "3.12"], ["1", "2"]),
    ],
)
def test_zipped_pins_stay_in_step(assignments, python, numpy):
    pins = with_assignments(ZIPPED, {key: Assignment(*each) for key, each in assignments.items()}, "cpu")
    assert (pins["python"], pins["numpy"]) == (python, numpy)


def test_a_new_row_needs_a_value_for_each_zipped_pin():
    with pytest.raises(InputError, match="zips `numpy` with `python`") as raised:
        with_assignments(ZIPPED, {"python": Assignment(["3.13"], True)}, "cpu")
    assert "numpy+=VALUE" in raised.value.hint


@pytest.mark.parametrize(
    ("spec", "value", "expected"),
    [
        ("a >=2.1,<2.2", "2", True),
        ("a >=1.2,<2.0a0", "2", False),
        ("a >=20", "2", False),
        ("a", "none", True),
    ],
)
def test_a_requirement_admits_a_pin_if_they_share_a_version(spec, value, expected):
    assert admits(spec, value) == expected


@pytest.fixture
def family(small):
    """`cpu` and `gpu` extend a base, and `tiny` extends `gpu`. It has no recipes, so nothing is rendered."""
    special = "per_platform:\n  osx-arm64:\n    pins: {liba: 1}\n  win-64:\n    pins: {liba: 0.9}\n"
    small.write("variants/_base.yaml", f"pins:\n  liba: 1  # ours\n{special}")
    small.write("variants/cpu.yaml", "extends: _base\n")
    small.write("variants/gpu.yaml", "extends: _base\nplatforms: [linux-64]\n")
    small.write("variants/tiny.yaml", "extends: gpu\n")
    return small


def edited(outcome):
    return {edit["file"].rsplit("/", 1)[1]: edit["lines"] for edit in outcome.json["edits"]}


def test_a_pin_changes_in_the_file_that_sets_it_but_not_for_a_platform_with_its_own_value(family):
    outcome = migrate(family, "liba=2")
    lines = ["-  liba: 1  # ours", "+  liba: 2  # ours", "-    pins: {liba: 1}", "+    pins: {liba: 2}"]
    assert edited(outcome) == {"_base.yaml": lines}
    assert "variants/_base.yaml:7 keeps `liba` as it is for win-64" in outcome.err
    lines = ["-    pins: {liba: 0.9}", "+    pins: {liba: 2}"]
    assert edited(migrate(family, "liba=2", "--platform", "win-64", "--no-build")) == {"_base.yaml": lines}


def test_a_chosen_variant_gets_the_pin_in_its_own_file_when_the_base_is_shared(family):
    assert edited(migrate(family, "liba=2", "--variant", "gpu")) == {"gpu.yaml": ["+pins:", '+  liba: "2"']}
    variants = load_variants(family.root / "variants")
    pins = {name: variant.on("linux-64").pins["liba"] for name, variant in variants.items()}
    assert pins == {"cpu": ["1"], "gpu": ["2"], "tiny": ["2"]}


def real_migration(name):
    return provision(PINNING_TOOL, CACHE, print) / "share/conda-forge/migrations" / f"{name}.yaml"


@pytest.mark.slow
def test_a_real_migration_file_applies_to_the_keys_that_are_in_use(small):
    pin(small, fmt='"11"')
    recipe(small, "formatter", host=["fmt"])
    recipe(small, "other", host=["liba"])
    outcome = migrate(small, real_migration("fmt121_spdlog117"), "--no-build")
    assert (small.root / "variants/cpu.yaml").read_text() == 'pins:\n  fmt: "12.1"\n'
    assert numbers(small) == {"formatter": 1, "other": 0}
    assert outcome.job["pins"]["fmt"] == "12.1"

    # conda-smithy never lowers a version.
    pin(small, fmt='"13"')
    assert migrate(small, "fmt121_spdlog117", "--dry-run").json["edits"] == []


@pytest.mark.slow
@pytest.mark.parametrize("base", ["", f"conda_forge_pinning: {PINNING}\n"])
def test_the_real_python_migration_adds_a_job_and_raises_no_number(small, base):
    small.write("variants/cpu.yaml", f'{base}pins:\n  python: "3.12"\n')
    recipe(small, "pypure", host=["python"], run=["python"])
    outcome = migrate(small, real_migration("python314"), "--no-build")
    assert states(outcome) == {"pypure/py3.14": "ready"}
    assert numbers(small) == {"pypure": 0}
    assert sorted(small.plan().jobs) == [f"pypure/cpu/linux-64/py{each}" for each in ("3.12", "3.14")]
    assert "per_platform" not in (small.root / "variants/cpu.yaml").read_text()


@pytest.mark.slow
def test_the_real_cuda_migration_adds_a_row_with_its_own_glibc(small):
    small.write("variants/cpu.yaml", f"conda_forge_pinning: {PINNING}\nenv: {{CF_CUDA_ENABLED: 'True'}}\n")
    build = "".join(f"    - {{{{ {each} }}}}\n" for each in ("compiler('c')", "stdlib('c')"))
    cuda = "    - {{ compiler('cuda') }}  # [cuda_compiler_version != 'None']\n"
    small.recipe("kernels", f"build:\n  number: 0\nrequirements:\n  build:\n{build}{cuda}")
    job = migrate(small, "cuda130", "--no-build").job
    assert (job["pins"]["cuda_compiler_version"], job["pins"]["c_stdlib_version"]) == ("13.0", "2.28")
    assert numbers(small) == {"kernels": 0}
    assert len(small.plan().jobs) == 3


@pytest.mark.slow
def test_a_migration_file_is_built_with_its_selectors_and_exclusions(small):
    pin(small, liba="1")
    recipe(small, "core", host=["liba"], v1=True)
    recipe(small, "held", host=["liba"])
    file = small.root / "liba2.yaml"
    text = "\ufeff__migrator:\n  exclude:\n    - held\nmigrator_ts: 1\nliba:  # [linux]\n  - 2  # [linux]\n"
    file.write_text(text, newline="\r\n")
    assert states(migrate(small, file)) == {"core": "done"}
    assert numbers(small) == {"core": 1, "held": 0}
    variant = load_variants(small.root / "variants")["cpu"]
    assert [variant.on(subdir).pins["liba"] for subdir in ("linux-64", "win-64")] == [["2"], ["1"]]


def feedstock(pit, name, requirements, rows, zipped=()):
    """One CI file for each row of pins."""
    text = f"package:\n  name: {name}\n  version: '1'\nbuild:\n  number: 0\nrequirements:\n{requirements}"
    pit.write(f"recipes/{name}/recipe/meta.yaml", text)
    for number, row in enumerate(rows):
        pins = {key: [value] for key, value in row.items()} | ({"zip_keys": [zipped]} if zipped else {})
        pit.write(f"recipes/{name}/.ci_support/linux_64_{number}.yaml", json.dumps(pins))


@pytest.mark.slow
@pytest.mark.parametrize("word", ["python+=3.14", "python314"])
def test_a_python_is_added_to_feedstocks_whose_variant_pins_none(small, word):
    small.write("variants/cpu.yaml", "")
    rows = [{"python": f"{version}.* *_cpython", "liba": "1"} for version in ("3.11", "3.12")]
    feedstock(small, "fed", "  host:\n    - python\n    - liba\n  run:\n    - python\n", rows)
    outcome = migrate(small, word, "--no-build")
    assert states(outcome) == {"fed/py3.14": "ready"}
    assert len(small.plan().jobs) == 3
    assert migrate(small, word, "--no-build").json["edits"] == []
    (_, raised) = migrate(small, "liba=2", "--no-build").json["edits"]
    assert (raised["recipe"], raised["reason"]) == ("fed", "liba 1 -> 2")


@pytest.mark.slow
def test_a_feedstock_gets_the_zipped_row_of_the_real_cuda_migration(small):
    small.write("variants/cpu.yaml", "env: {CF_CUDA_ENABLED: 'True'}\n")
    build = "".join(f"    - {{{{ {each} }}}}\n" for each in ("stdlib('c')", "compiler('cuda')"))
    row = {"c_stdlib": "sysroot", "cuda_compiler": "cuda-nvcc"}
    zipped = {"cuda_compiler_version": "12.9", "c_stdlib_version": "2.17"}
    feedstock(small, "fed", f"  build:\n{build}", [row | zipped], list(zipped))
    job = migrate(small, "cuda130", "--no-build").job
    assert (job["pins"]["cuda_compiler_version"], job["pins"]["c_stdlib_version"]) == ("13.0", "2.28")
    assert len(small.plan().jobs) == 2


@pytest.mark.slow
def test_a_variant_moves_to_a_version_of_the_global_pinning(small):
    recipe(small, "formatter", host=["fmt"])
    outcome = migrate(small, f"conda_forge_pinning={PINNING}", "--no-build")
    assert (small.root / "variants/cpu.yaml").read_text().endswith(f'conda_forge_pinning: "{PINNING}"\n')
    assert "fmt unpinned -> 1" in outcome.json["edits"][1]["reason"]

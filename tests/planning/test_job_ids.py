"""Each build that an engine makes of a recipe is a job with an id of its own."""

import pytest

from tests.support.small_channel import PYTHONS

OLD, NEW = PYTHONS
ONE_PYTHON_IN_TWO_ROWS = f"""
pins:
  python: ["{OLD}", "{OLD}", "{NEW}"]
  liba: ["1", "2", "2"]
zip_keys: [[python, liba]]
"""
BOTH = "requirements:\n  host:\n    - python\n    - liba\n  run:\n    - python\n"


def endings(planned):
    return sorted(job_id.split("/", 3)[3] for job_id in planned.jobs)


def test_a_python_in_two_zipped_rows_has_a_job_for_each(pit):
    pit.write("variants/cpu.yaml", ONE_PYTHON_IN_TWO_ROWS)
    pit.recipe("thing", BOTH)
    assert endings(pit.plan()) == [f"py{OLD}/liba=1", f"py{OLD}/liba=2", f"py{NEW}"]


def test_each_row_waits_only_for_the_same_row_of_its_requirement(pit):
    pit.write("variants/cpu.yaml", ONE_PYTHON_IN_TWO_ROWS)
    pit.recipe("thing", BOTH)
    pit.recipe("user", BOTH.replace("- liba", "- liba\n    - thing"))
    users = {job_id: job["needs"] for job_id, job in pit.plan().jobs.items() if job["recipe"] == "user"}
    assert len(users) == 3
    assert users == {job_id: [job_id.replace("user", "thing")] for job_id in users}


def test_rows_that_would_write_one_filename_are_refused(pit):
    pit.write("variants/cpu.yaml", ONE_PYTHON_IN_TWO_ROWS)
    pit.recipe("thing", BOTH + "build:\n  string: py{{ py }}\n")
    assert "but they differ in `liba`" in pit.plan(status=2).err


@pytest.mark.parametrize("write", ["recipe", "recipe_yaml"])
@pytest.mark.parametrize(
    ("key", "values"),
    [("liba", "['>=2', '<2']"), ("python", "['3.14.* *_cp314', '3.14.* *_debug_cp314']")],
)
def test_values_that_an_id_would_spell_alike_each_have_a_job(pit, write, key, values):
    pit.write("variants/cpu.yaml", f"pins:\n  {key}: {values}")
    getattr(pit, write)("thing", f"requirements:\n  host: [{key}]\n")
    assert len({job["pins"][key] for job in pit.plan().jobs.values()}) == 2


def test_noarch_outputs_have_one_job_unless_their_filenames_name_the_python(pit):
    pit.write("variants/cpu.yaml", f"pins:\n  python: ['{OLD}', '{NEW}']")
    text = "requirements:\n  host: [python]\noutputs:\n  - name: part\n    build:\n      noarch: generic\n"
    pit.recipe("thing", text + "      string: any\n")
    assert list(pit.plan().jobs) == ["thing/cpu/noarch"]
    pit.recipe("thing", text + "      string: for{{ python }}\n")
    assert endings(pit.plan()) == [f"python={OLD}", f"python={NEW}"]


def test_noarch_twins_that_require_different_pythons_are_refused(pit):
    pit.write("variants/cpu.yaml", f"pins:\n  python: ['{OLD}', '{NEW}']")
    text = "requirements:\n  host: [python]\noutputs:\n  - name: part\n    build:\n      noarch: generic\n"
    pit.recipe(
        "thing", text + "      string: any\n    requirements:\n      run:\n        - python {{ python }}.*\n"
    )
    assert "but they differ in their run requirements" in pit.plan(status=2).err


def test_a_noarch_python_output_is_planned_once_under_several_pythons(pit):
    pit.write("variants/cpu.yaml", f"pins:\n  python: ['{OLD}', '{NEW}']")
    text = "outputs:\n  - name: part\n    build:\n      noarch: python\n"
    text += "    requirements:\n      host: [python]\n"
    pit.recipe("thing", text)
    assert [output["name"] for output in pit.plan().job["outputs"]] == ["part"]
    pit.recipe("thing", text + "      run:\n        - python {{ python }}.*\n")
    assert "but they differ in their run requirements" in pit.plan(status=2).err


@pytest.mark.parametrize("values", [("1", "2"), ("<2", ">=2")])
def test_a_flag_that_narrows_a_pin_leaves_each_job_its_lock(small, values):
    small.write("variants/cpu.yaml", f"pins:\n  liba: {list(values)}")
    small.recipe("thing", "requirements:\n  host: [liba]\n")
    small.run("lock")
    for value, version in zip(values, ("1.1", "2.0"), strict=True):
        narrowed = ("--variants", f"{{liba: '{value}'}}")
        (job,) = small.plan("--solve", "--locked", *narrowed).jobs.values()
        assert [each["version"] for each in job["environments"]["host"]] == [version]
    other = small.plan("--solve", "--locked", "--variants", "{liba: '1.0'}", status=1)
    assert "the lock has no host environment for: liba 1.0" in other.err


def test_locking_a_narrowed_job_leaves_the_other_locks_alone(small):
    small.write("variants/cpu.yaml", "pins:\n  liba: ['>=2', '1.0']")
    small.recipe("thing", "requirements:\n  host: [liba]\n")
    small.run("lock")
    before = {file: file.read_text() for file in small.root.glob("locks/*/*")}
    small.run("lock", "--variants", "{liba: '<2'}")
    assert {file: file.read_text() for file in before} == before
    assert (small.root / "locks/thing/cpu--linux-64.yaml").exists()


def test_a_narrowed_job_does_not_choose_between_leftover_locks(small):
    small.recipe("thing", "requirements:\n  host: [liba, checker]\n")
    for checkers in ("['1', '2']", "['1']"):
        small.write("variants/cpu.yaml", f"pins:\n  liba: ['1', '2']\n  checker: {checkers}")
        small.run("lock")
    assert "lock" in small.plan("--solve", "--locked", "--variants", "{liba: '1'}", status=1).err


def test_a_narrowed_job_passes_over_the_lock_from_before_its_pins_were_axes(small):
    small.recipe_yaml("thing", "requirements:\n  host: [liba, libb, checker]\n")
    small.write("variants/cpu.yaml", "pins: {libb: '2', checker: '2'}")
    small.run("lock")
    small.write("variants/cpu.yaml", "pins: {libb: ['1', '2'], checker: ['1', '2']}")
    small.run("lock")
    assert len(small.plan("--solve", "--locked", "--variants", "{checker: '1'}").jobs) == 2


@pytest.mark.slow
@pytest.mark.parametrize("write", ["recipe", "recipe_yaml"])
def test_a_python_in_two_zipped_rows_gives_the_plain_engines_packages(small, write):
    small.write("variants/cpu.yaml", ONE_PYTHON_IN_TWO_ROWS)
    getattr(small, write)("thing", BOTH)
    assert "thing/cpu: the same 3 packages" in small.run("compare").out

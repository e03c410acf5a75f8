"""A meta.yaml means what it means to conda-build, except where that is a fault of conda-build's."""

import pytest

from condabuild_tools.core.archive import read_index, read_info
from condabuild_tools.core.job import Relabel
from condabuild_tools.planning.recipe_text import relabel, with_items
from tests.support.workspaces import payload_of


def names(planned):
    return sorted([output["name"] for output in job["outputs"]] for job in planned.jobs.values())


def versions(planned):
    return {output["name"]: output["version"] for job in planned.jobs.values() for output in job["outputs"]}


@pytest.mark.parametrize(
    "template",
    [
        "{% set n = X %}\n{% if fast %}{% set n = n + 100 %}{% endif %}\nbuild:\n  number: {{ n }}\n",
        "{% set base = X %}{% set n = base + 100 %}\nbuild:\n  number: {{ n }}\n",
        "{% set offset = 100 %}{% set build = X %}\nbuild:\n  number: {{ offset + build }}\n",
        "context:\n  n: X\nbuild:\n  number: ${{ n + 100 if fast else n }}\n",
        "build:\n  number: X\n",
    ],
)
def test_a_new_build_number_keeps_the_recipes_offset(template):
    assert relabel(template.replace("X", "0"), Relabel(build_number=7)) == template.replace("X", "7")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", "\nbuild:\n  script_env:\n    - A\n"),
        ("build:\n   number: 1", "build:\n   script_env:\n     - A\n   number: 1\n"),
        ("build:\n  script_env:\n  - B  # [win]", "build:\n  script_env:\n  - A\n  - B  # [win]\n"),
    ],
)
def test_items_join_a_list_that_an_append_file_may_have(text, expected):
    assert with_items(text, ("build", "script_env"), ["A"]) == expected


def test_variables_reach_jinja_by_their_bare_names_and_in_imported_templates(pit):
    pit.recipe("bare", version="{{ RELEASE_NO | default('0') }}")
    pit.write("recipes/imported/common.j2", "{% set v = environ.get('OTHER_NO', '0') %}")
    header = "{% import 'common.j2' as c with context %}\n"
    pit.write("recipes/imported/meta.yaml", header + "package:\n  name: imported\n  version: {{ c.v }}")
    assert versions(pit.plan()) == {"bare": "0", "imported": "0"}
    assert versions(pit.plan(env={"RELEASE_NO": "2.5", "OTHER_NO": "3"})) == {"bare": "2.5", "imported": "3"}


def test_a_value_that_is_part_of_another_brings_no_outputs_into_its_job(pit):
    pit.write("variants/cpu.yaml", "pins: {kind: [fast, steadfast]}")
    outputs = "outputs:\n  - name: a-{{ kind }}\n  - name: b-{{ kind }}\n"
    pit.write("recipes/a/meta.yaml", "package:\n  name: a-{{ kind }}\n  version: 1\n" + outputs)
    assert names(pit.plan()) == [["a-fast", "b-fast"], ["a-steadfast", "b-steadfast"]]


def test_a_file_with_a_value_for_each_row_keeps_a_zipped_group_whole(pit):
    pit.write("variants/cpu.yaml", "pins: {left: [a, b], right: [x, y]}\nzip_keys: [[left, right]]")
    pit.write("recipes/p/meta.yaml", "package:\n  name: p-{{ left }}-{{ right }}\n  version: 1\n")
    more = pit.write("more.yaml", "left:\n  - c\n  - d\n")
    assert names(pit.plan("-m", more)) == [["p-c-x"], ["p-d-y"]]


def test_the_planner_reads_a_requirement_as_the_solver_does(pit):
    pit.write("variants/cpu.yaml", "pins: {base: '1'}")
    pit.recipe("base", version="1.25")
    pit.recipe("spelt", "requirements:\n  host: [base 1]\n")
    pit.recipe_yaml("pinned", "requirements:\n  host: [base]\n")
    needs = {job["recipe"]: job["needs"] for job in pit.plan().jobs.values()}
    assert needs == {"base": [], "spelt": ["base/cpu/linux-64"], "pinned": ["base/cpu/linux-64"]}
    warned = pit.plan("base", "spelt", "--version", "2.0").err
    assert "`base 1` does not match base under --version 2.0" in warned


def test_sources_are_what_conda_build_would_find(small):
    reading = "{% set v = load_file_regex(load_file='VERSION', regex_pattern='[0-9.]+') %}\n"
    small.write("recipes/tea/conda_build_config.yaml", "blend: [black, green]")
    small.write(
        "recipes/tea/meta.yaml",
        reading + "package:\n  name: tea-{{ blend }}\n  version: {{ v.group(0) if v else 0 }}\n"
        "source:\n  path: ../../{{ blend }}\n",
    )
    small.write("black/VERSION", "1.0")
    small.write("green/VERSION", "2.0")

    loading = "{% set data = load_setup_py_data(setup_file='../setup.py', from_recipe_dir=True) %}\n"
    package = "package:\n  name: app\n  version: {{ data.get('version') }}\nsource:\n  path: ..\n"
    small.write("recipes/app/recipe/meta.yaml", loading + package)
    small.write("recipes/app/setup.py", "import app, setuptools\nsetuptools.setup(name='app', version=app.V)")
    small.write("recipes/app/app/__init__.py", "V = '2.5'")

    listing = "stat -c '%n %a' .DS_Store private.txt $(ls conda_build_config.yaml) > $PREFIX/seen"
    small.recipe("itself", f"source:\n  path: {{{{ RECIPE_DIR }}}}\nbuild:\n  script: {listing}\n")
    small.write("recipes/itself/recipe_clobber.yaml", "build:\n  number: 7\n")
    small.write("recipes/itself/.DS_Store", "").chmod(0o644)
    small.write("recipes/itself/private.txt", "").chmod(0o600)

    built = small.build()
    assert versions(built) == {"tea-black": "1.0", "tea-green": "2.0", "app": "2.5", "itself": "1.0"}
    assert read_index(built.package("itself"))["build_number"] == 7
    seen = payload_of(built.package("itself"))["seen"].splitlines()
    assert seen == [".DS_Store 644", "private.txt 600"]
    small.write("green/VERSION", "2.1")
    assert versions(small.plan("tea")) == {"tea-black": "1.0", "tea-green": "2.1"}


def test_a_pin_keeps_its_epoch_and_a_patch_may_only_add_files(small):
    exports = "  run_exports:\n    - {{ pin_subpackage('dep', max_pin='x') }}\n"
    small.recipe("dep", f"build:\n{exports}", version="1!2.3")
    source = "source:\n  path: src\n  patches: [add.patch]\n"
    small.recipe("app", source + "build:\n  script: cp added.txt $PREFIX\nrequirements:\n  host: [dep]\n")
    small.write("recipes/app/src/old.txt", "")
    small.write("recipes/app/add.patch", "--- /dev/null\n+++ b/added.txt\n@@ -0,0 +1 @@\n+x\n")
    assert read_index(small.build().package("app"))["depends"] == ["dep >=1!2.3,<1!3.0a0"]


def test_a_yaml_mistake_is_found_in_the_file_as_it_was_written(pit):
    jinja = "{% set a = 1 %}\n{% if a %}\nbuild:\n  number: 1  # [win]\n{% endif %}\n"
    jinja += "requirements:\n  run: [a, b]\n"
    mistakes = {
        "colon/meta.yaml:12": jinja + "about:\n  summary: Thing {{ a }}: a small one\n",
        "tab/meta.yaml:5": "build:\n\tnumber: 1\n",
        "key/meta.yaml:6": "build:\n  number: 1\n  noarch generic\n  string: x\n",
        "config/conda_build_config.yaml:3": "",
        "v1/variants.yaml:2": None,
    }
    pit.write("recipes/config/conda_build_config.yaml", "a:\n  - 1  # [win]\n b: : 2\n")
    pit.write("recipes/v1/variants.yaml", "a: [1]\nb: c: d\n")
    for place, text in mistakes.items():
        name = place.partition("/")[0]
        file = pit.recipe_yaml(name) if text is None else pit.recipe(name, text)
        error = pit.plan(file.parent, status=2).json["error"]
        assert f"{error['file']}:{error['line']}".endswith(place)
        assert "is not valid YAML" in error["message"]


def test_an_unused_requirement_is_named_where_the_recipe_makes_it_an_error(pit):
    script = "mkdir $PREFIX/bin; echo 'int main(){}' | $CC $LDFLAGS -x c - -o $PREFIX/bin/thing"
    needs = "requirements:\n  build:\n    - {{ compiler('c') }}\n  host: [zlib]\n"
    pit.recipe("thing", f"build:\n  error_overdepending: true\n  script: {script}\n{needs}")
    assert "zlib" in pit.build(status=1).job["reason"]


def test_an_engines_error_comes_with_its_cause_and_line(pit):
    mistakes = [
        (pit.recipe, "build:\n  string: a  # [win]\n  number: {{ 1 / 0 }}\n", 6, "division by zero"),
        (pit.recipe, "build:\n  number: x\n", 5, "Must be an integer"),
        (pit.recipe, "requirements:\n  host:\n    - python: 3\n", 6, "a requirement must be text"),
        (pit.recipe, "outputs:\n  name: x\n", 5, "`outputs` must be a list"),
        (pit.recipe, "outputs:\n{% for n in 'ab' %}\n  - name: {{ n }}\n{% endfor %}\n", 4, "fewer outputs"),
        (
            pit.recipe,
            "outputs:\n  - version: 1\n    name: a\n  - version: 1\n    name: b\n",
            4,
            "fewer outputs",
        ),
        (pit.recipe_yaml, "about:\n  summary: &a b\n", 5, "anchor"),
        (pit.recipe_yaml, "build:\n  number: ${{ nope }}\n", 5, "undefined value"),
    ]
    for number, (write, text, line, cause) in enumerate(mistakes):
        error = pit.plan(write(f"wrong{number}", text).parent, status=2).json["error"]
        assert (error["line"], cause in error["message"]) == (line, True), error


def test_a_requirement_on_a_sibling_may_be_aligned_with_spaces(small):
    requirements = "    requirements:\n      run:\n        - core  1.0\n"
    small.recipe("thing", f"outputs:\n  - name: core\n  - name: extra\n{requirements}")
    assert names(small.plan()) == [["core", "extra"]]


def test_a_recipes_own_target_platform_is_not_passed_over_in_silence(small):
    small.recipe("thing")
    small.write("recipes/thing/conda_build_config.yaml", "target_platform:\n  - linux-ppc64le\n")
    assert "Add --platform linux-ppc64le" in small.plan().err
    assert "warning" not in small.plan("--platform=linux-ppc64le").err


def test_a_pin_that_only_a_script_names_is_an_axis_and_an_unused_one_is_not(pit):
    pit.write("variants/cpu.yaml", "pins: {flavour: [sweet, sour], unused: [a, b, c]}")
    pit.recipe("thing")
    pit.write("recipes/thing/build.sh", "echo $flavour > $PREFIX/flavour")
    assert len(pit.plan().jobs) == 2


def test_a_compiler_brings_the_pin_of_its_sysroot_into_use(pit):
    pit.write("variants/cpu.yaml", "pins: {c_compiler: gcc, CONDA_BUILD_SYSROOT: [/opt/a, /opt/b]}")
    pit.recipe("thing", "requirements:\n  build:\n    - {{ compiler('c') }}\n")
    assert sorted(job["pins"]["CONDA_BUILD_SYSROOT"] for job in pit.plan().jobs.values()) == [
        "/opt/a",
        "/opt/b",
    ]


def test_an_empty_recipe_is_said_to_lack_a_name(pit):
    pit.write("recipes/empty/meta.yaml", "\n")
    assert "has no package name" in pit.plan(status=2).err


def test_a_recipe_with_sorted_sections_is_told_to_start_with_its_package(pit):
    pit.write("recipes/sorted/meta.yaml", "# A\nabout: {summary: A}\npackage: {name: sorted, version: '1'}\n")
    said = pit.plan(status=2).err
    assert "meta.yaml:2: conda-build cannot read a recipe that starts with `about:`" in said


def test_the_rendered_recipe_in_a_package_builds_again(small):
    small.recipe("first", "build:\n  script: touch $PREFIX/file\nrequirements:\n  host: [liba]\n")
    package = small.build().package("first")
    rendered = read_info(package, "info/recipe/meta.yaml")["info/recipe/meta.yaml"].decode()
    assert "final: true" in rendered
    small.write("recipes/first/meta.yaml", rendered)
    again = small.build().package("first")
    assert (again != package, list(payload_of(again))) == (True, ["file"])

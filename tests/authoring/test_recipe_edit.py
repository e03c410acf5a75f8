import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from condabuild_tools.authoring import recipe_edit

# Each layout has holes for what a bump may change. All else, look-alikes included, must stay.
LAYOUTS = [
    """\
{% set version = "<V>" %}
{% set numpy_version = "<OLD>" %}
{% set build = <N> %}
package:
  name: demo
  version: {{ version }}
source:
  url: https://example.org/demo-{{ version }}.tar.gz
  sha256: <H>
build:
  number: {{ build + 100 }}  # [linux]
  number: {{ build }}        # [not linux]
requirements:
  run:
    - other ==<OLD>
""",
    """\
package:
    name:    demo
    version: '<V>'   # was <OLD>
source:
    - url:
        - https://example.org/v<V>/demo-<V>.tar.gz
      sha256: <H>
      folder: lib<OLD>
build:
    number: <N>
test:
    commands:
        - echo version: <OLD> number: 7
""",
    """\
context:
  version: "<V>"
  build_number: <N>
package:
  name: demo
  version: ${{ version }}
source:
  url: https://example.org/demo-${{ version }}.tar.gz
  sha256: <H>
build:
  number: ${{ build_number }}
""",
    """\
{%- set tag = environ.get('TAG', '<V>') -%}
{% set version = tag|lower %}
{% set checksum = '<H>' %}
package:
  name: demo-split
  version: {{ version }}
build: {number: <N>}
outputs:
  - name: demo
    build:
      number: <N>
""",
]
versions = st.lists(st.integers(0, 30), min_size=1, max_size=4).map(lambda parts: ".".join(map(str, parts)))
numbers = st.integers(0, 1200)
noise = st.sampled_from(
    ["", "   ", "# version: <OLD>", '  # {% raw %} "<OLD>" é {% endraw %}', "# number: 3"]
)


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(
    st.sampled_from(LAYOUTS),
    st.tuples(versions, versions),
    st.tuples(numbers, numbers),
    st.lists(st.tuples(st.integers(0, 14), noise), max_size=5),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["", "\ufeff"]),
    st.booleans(),
)
def test_only_the_version_hash_and_number_change(layout, versions, numbers, extra, newline, mark, is_cut):
    lines = layout.split("\n")
    for position, line in extra:
        lines.insert(position, line)
    shape = mark + newline.join(lines).replace("<OLD>", versions[0])
    shape = shape.rstrip() if is_cut else shape
    before, after = (
        shape.replace("<V>", version).replace("<N>", str(number)).replace("<H>", digit * 64)
        for version, number, digit in zip(versions, numbers, "ab", strict=True)
    )

    edited = recipe_edit.with_version(before, *versions)
    edited = recipe_edit.with_replaced(edited, "a" * 64, "b" * 64)

    assert recipe_edit.with_build_number(edited, numbers[1]) == after


def test_a_version_that_would_read_as_a_number_is_quoted():
    text = "package:\n  version: 1.9\n"
    assert recipe_edit.with_version(text, "1.9", "1.10") == 'package:\n  version: "1.10"\n'
    assert recipe_edit.with_version(text, "1.9", "1.10.0") == "package:\n  version: 1.10.0\n"


def test_several_build_numbers_keep_their_distance():
    text = "build:\n  number: 103  # [cuda]\n  number: 3  # [not cuda]\n"
    assert recipe_edit.with_build_number(text, 0) == text.replace("103", "100").replace(" 3", " 0")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("build:\r\n    noarch: generic\r\n", "build:\r\n    number: 1\r\n    noarch: generic\r\n"),
        ("package:\n  name: a\n\ntest:\n", "package:\n  name: a\n\nbuild:\n  number: 1\n\ntest:\n"),
        ("package:\n  name: a", "package:\n  name: a\nbuild:\n  number: 1\n"),
    ],
)
def test_a_missing_build_number_is_added(before, after):
    assert recipe_edit.with_build_number(before, 1) == after


def test_computed_values_are_refused():
    text = "package:\n  version: {{ GIT_DESCRIBE_TAG }}\nbuild:\n  number: {{ GIT_DESCRIBE_NUMBER }}\n"
    with pytest.raises(recipe_edit.NotWrittenError):
        recipe_edit.with_version(text, "1.0", "2.0")
    with pytest.raises(recipe_edit.NotWrittenError):
        recipe_edit.with_build_number(text, 1)


def test_an_output_with_no_number_of_its_own_is_raised_too():
    text = "outputs:\n  - name: a\n    build:\n      number: 2\n  - name: b\n"
    raised = recipe_edit.with_build_number(text, recipe_edit.build_number(text) + 1)
    assert raised == "build:\n  number: 1\n\n" + text.replace("2", "3")

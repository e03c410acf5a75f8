import pytest

from condabuild_tools.core.job import Relabel
from condabuild_tools.planning.recipe_text import expand_flow_lists, relabel


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('run: [a, "b >=1,<2"]', 'run:\n  - a\n  - "b >=1,<2"'),
        ("  host: [{{ f('a', 1) }}]  # [linux]", "  host:  # [linux]\n    - {{ f('a', 1) }}  # [linux]"),
        ("run: [win]\n  - a", "run: [win]\n  - a"),
        ("run: [win]\n- a", "run: [win]\n- a"),
        ("  - a [win]", "  - a [win]"),
        ("zip_keys:\n  - [a, b]", "zip_keys:\n  - [a, b] #"),
    ],
)
def test_flow_lists(text, expected):
    assert expand_flow_lists(text) == expected


SPLIT = """\
{% set build = 0 %}
package:
  version: {{ version }}  # upstream's
source:
  url: x-{{ version }}.tar.gz
build:
  number: {{ build }}
outputs:
  - name: follows
    version: {{ version }}
  - name: own
    version: 7
"""


def test_a_version_labels_the_packages_that_share_it_but_not_the_source():
    expected = SPLIT.replace("version: {{ version }}", 'version: "2.0"')
    assert relabel(SPLIT, Relabel(version="2.0")) == expected


def test_a_nightly_dates_every_package():
    dated = relabel(SPLIT, Relabel(nightly_date="20260102"))
    assert dated.count('"{{ version }}.dev20260102"') == 2
    assert '"7.dev20260102"' in dated
    flow = relabel("package: {name: a, version: 1.14.0a0}", Relabel(nightly_date="20260102"))
    assert flow == 'package: {name: a, version: "1.14.0.dev20260102"}'


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (SPLIT, SPLIT.replace("build = 0", "build = 3")),
        ("build:\n    script: x\n", "build:\n    number: 3\n    script: x\n"),
        ("package: {}", "package: {}\nbuild:\n  number: 3\n"),
        ("build: {noarch: python}", "build: {number: 3, noarch: python}"),
    ],
)
def test_a_build_number_is_set_or_added(text, expected):
    assert relabel(text, Relabel(build_number=3)) == expected

import pytest

from condabuild_tools.channels.index.repodata_patches import Patch, patched
from tests.channels.clients import install, listed

PATCHES = """
patches:
  - match: app <2
    tighten: lib <2
    reason: lib 2 changed its ABI
  - file: app-2.0-*
    yank: true
"""


def test_patches_are_applied_kept_and_undone(site):
    packages = [site.package("lib", version) for version in ("1.0", "2.0")]
    packages += [site.package("app", version, depends=["lib >=1"]) for version in ("1.0", "2.0")]
    site.publish(*packages)
    original = listed(site.url)

    (site.root / "patches.yaml").write_text(PATCHES)
    site.configure(patches="patches.yaml")
    assert len(site.run("channel", "index", "t", "--dry-run", "--json").json["changed"]) == 2
    assert listed(site.url) == original
    site.run("channel", "index", "t")
    assert install("micromamba", site.url, "app") == ["app-1.0-0", "lib-1.0-0"]
    assert (site.folder / "linux-64/app-2.0-0.conda").is_file()

    patched_records = listed(site.url)
    site.configure(patches=None)
    assert "yanked" in site.publish(*packages).stderr
    assert listed(site.url) == patched_records

    (site.root / "patches.yaml").write_text("patches: []")
    site.configure(patches="patches.yaml")
    site.run("channel", "index", "t")
    assert listed(site.url) == original


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("mkl", "mkl <2024"),
        ("mkl >=2022", "mkl >=2022,<2024"),
        ("mkl 2021.*|>=2023 h*", "mkl 2021.*,<2024|>=2023,<2024 h*"),
        ("mkl-devel", "mkl-devel"),
    ],
)
def test_tightening_only_narrows(before, after):
    record = {"name": "a", "version": "1", "build": "0", "depends": [before]}
    assert patched("noarch/a-1-0.conda", record, [Patch(match="a", tighten="mkl <2024")])["depends"] == [
        after
    ]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("patches:\n  - match: a\n    yanked: true", "patches.yaml:3: unknown key"),
        ("patches:\n  - yank: true", "needs `match` or `file`"),
        ("patches:\n  - match: a\n    tighten: mkl", "patches.yaml:3"),
        ("patches:\n  - match: 'a >>1['\n    yank: true", "not a match spec"),
    ],
)
def test_a_wrong_patch_stops_before_anything_is_written(site, text, complaint):
    (site.root / "patches.yaml").write_text(text)
    site.configure(patches="patches.yaml")
    assert complaint in site.publish(site.package("lib"), status=2).stderr
    assert not site.folder.exists()

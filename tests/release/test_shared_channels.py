"""Two workspaces, or two checkouts of one, that use one channel."""

import json
import shutil
import subprocess
from dataclasses import replace

import pytest

from condabuild_tools.channels.ownership import Ownership
from condabuild_tools.workspace.workspace import Workspace
from tests.channels.clients import listed
from tests.release.family import Family

NIGHTS = [f"202603{day:02}" for day in range(1, 6)]


class Team:
    """A workspace with these recipes, whose target `t` is the channel of `site`."""

    def __init__(self, site, name, *recipes):
        self.root, self.recipes = site.root.parent / name, recipes
        self.root.mkdir()
        self.site = replace(site, root=self.root, target=dict(site.target), settings={"sources": []})
        if "path" in site.target:
            self.site.configure(path=str(site.folder))
        else:
            self.site.configure({"keeper": {"type": "directory", "path": str(site.folder)}}, records="keeper")
        self.family = Family(self.site)
        for recipe in recipes:
            (self.root / "recipes" / recipe).mkdir(parents=True)
            (self.root / "recipes" / recipe / "meta.yaml").write_text(
                f"package: {{name: {recipe}, version: 1}}"
            )

    def night(self, date, **settings):
        return self.family.night(date, variants=["cpu"], recipes=self.recipes, **settings)

    def channel(self, command, *options, **settings):
        return self.site.run("channel", command, "t", *options, "--json", **settings)

    def yank(self, *specs):
        patches = [{"match": spec, "yank": True} for spec in specs]
        (self.root / "patches.yaml").write_text(json.dumps({"patches": patches}))
        self.site.configure(patches="patches.yaml")

    def remotes(self, **urls):
        subprocess.run(["git", "init", "-q"], cwd=self.root, check=True)
        for name, url in urls.items():
            subprocess.run(["git", "remote", "add", name, url], cwd=self.root, check=True)
        return Ownership(Workspace.find(self.root))


def offered(site):
    return sorted(f"{record['name']} {record['version'][-1]}" for record in listed(site.url).values())


@pytest.mark.parametrize("kind", ["directory", "anaconda"])
def test_prune_and_rollback_touch_only_our_releases(make_site, kind):
    site = make_site(kind)
    red, blue = Team(site, "red", "ruby"), Team(site, "blue", "azure")
    blue.night(NIGHTS[0])
    assert red.night(NIGHTS[0]).id == f"{NIGHTS[0]}.2"
    red.night(NIGHTS[1])
    red.night(NIGHTS[2])
    assert red.channel("prune", "--keep", "2", "--unrecorded").json["pruned"]["others"] == [NIGHTS[0]]
    blue.night(NIGHTS[3])
    red.channel("rollback")
    assert offered(site) == ["azure 1", "azure 4", "ruby 2"]
    assert "--all-workspaces" in red.channel("rollback", "--to", NIGHTS[0], status=2).stderr
    red.channel("prune", "--keep", "2", "--all-workspaces")
    assert offered(site) == ["azure 4", "ruby 2"]


def test_an_older_record_is_ours_if_all_its_recipes_are(site):
    red, blue = Team(site, "red", "zlib", "ruby"), Team(site, "blue", "zlib", "azure")
    blue.night(NIGHTS[0])
    red.night(NIGHTS[1])
    for path in site.folder.glob("releases/*/release.json"):
        record = json.loads(path.read_text())
        del record["workspace"], record["deleted"]
        path.write_text(json.dumps(record))
    red.night(NIGHTS[2])
    red.channel("prune", "--keep", "1")
    assert offered(site) == ["azure 1", "ruby 3", "zlib 1", "zlib 3"]


def test_another_checkout_prunes_a_recipe_that_was_deleted(site):
    first, second = Team(site, "first", "ruby", "old"), Team(site, "second", "ruby")
    first.remotes(origin="https://git.example.invalid/acme/recipes")
    second.remotes(origin="git@alias:Acme/recipes.git")
    first.night(NIGHTS[0])
    second.night(NIGHTS[1])
    second.channel("prune", "--keep", "1")
    assert offered(site) == ["ruby 2"]
    assert "acme" not in (site.folder / "releases" / NIGHTS[1] / "release.json").read_text()


@pytest.mark.parametrize(
    ("remotes", "variant", "is_ours"),
    [
        ({"origin": "ssh://git@host.invalid:22/other/recipes"}, "cpu", False),
        ({"origin": "https://host.invalid/me/fork", "up": "https://host.invalid/acme/recipes/"}, "cpu", True),
        ({"origin": "https://host.invalid/group/acme/recipes"}, "cpu", False),
        ({"origin": "ssh://git@host.invalid:22/acme/recipes"}, "rocm", True),
        ({"origin": "git@elsewhere.invalid:acme/recipes"}, "rocm", False),
        ({"origin": "https://me:word@elsewhere.invalid/acme/recipes"}, "cpu", True),
        ({"origin": "/a/folder"}, "cpu", True),
        ({}, "cpu", True),
        ({}, "rocm", False),
    ],
)
def test_whose_a_release_with_our_recipes_is(site, remotes, variant, is_ours):
    author = Team(site, "author", "ruby").remotes(origin="https://host.invalid/acme/recipes.git")
    assert Team(site, "reader", "ruby").remotes(**remotes).owns(author.id, ["ruby"], [variant]) == is_ours


def test_a_branch_with_none_of_our_recipes_is_another_workspace(site):
    red, blue = Team(site, "red", "ruby"), Team(site, "blue", "azure")
    for team, date in ((blue, NIGHTS[0]), (red, NIGHTS[1])):
        team.remotes(origin="https://host.invalid/acme/recipes")
        team.night(date)
    red.channel("prune", "--keep", "1")
    assert offered(site) == ["azure 1", "ruby 2"]


def test_two_workspaces_promote_their_own_releases_of_one_date_into_one_channel(make_site):
    stable = make_site("directory")
    for name in ("ruby", "azure"):
        team = Team(make_site("directory"), name, name)
        team.site.configure({"stable": {"type": "directory", "path": str(stable.folder)}})
        team.night(NIGHTS[0])
        for _ in range(2):
            team.channel("promote", "--to", "stable")
    assert offered(stable) == ["azure 1", "ruby 1"]
    assert Family(stable).states() == {NIGHTS[0]: "live", f"{NIGHTS[0]}.2": "live"}


def test_a_promotion_that_takes_another_workspaces_files_leaves_their_record(make_site):
    site, stable = make_site("directory"), make_site("directory")
    for name, needs in (("ruby", []), ("azure", ["ruby"])):
        team = Team(site, name, name)
        team.site.configure({"stable": {"type": "directory", "path": str(stable.folder)}})
        team.night(NIGHTS[0], index={f"{name}/cpu": {"needs": needs}})
        team.channel("promote", "--to", "stable")
    assert Family(stable).states() == {NIGHTS[0]: "live", f"{NIGHTS[0]}.2": "live"}


def test_a_later_release_from_our_path_on_another_host_is_in_doubt(site):
    ci, laptop = Team(site, "ci", "ruby", "new"), Team(site, "laptop", "ruby")
    ci.remotes(origin="https://host.invalid/acme/recipes")
    laptop.remotes(origin="git@host.invalid-work:acme/recipes")
    laptop.site.configure({"stable": {"type": "directory", "path": "stable"}})
    laptop.night(NIGHTS[0])
    ci.night(NIGHTS[1])
    assert "may be another" in laptop.channel("promote", "--to", "stable", status=1).stderr


def test_two_workspaces_in_one_repository_are_two(site):
    red, blue = Team(site, "red", "zlib"), Team(site, "blue", "zlib")
    red.remotes(origin="https://host.invalid/acme/recipes")
    shutil.move(red.root / ".git", red.root.parent)
    blue.night(NIGHTS[0])
    red.night(NIGHTS[1])
    red.channel("prune", "--keep", "1")
    assert offered(site) == ["zlib 1", "zlib 2"]


def test_a_file_that_another_workspaces_release_took_is_spared(site):
    red, blue = Team(site, "red", "ruby"), Team(site, "blue", "azure")
    red.night(NIGHTS[0])
    blue.night(NIGHTS[1], index={"azure/cpu": {"needs": ["ruby"]}})
    red.night(NIGHTS[2])
    assert len(red.channel("prune", "--keep", "1").json["pruned"]["spared"]) == 1
    assert offered(site) == ["azure 2", "ruby 1", "ruby 3"]


def test_a_yank_is_lifted_only_by_its_own_workspace_and_only_on_purpose(site):
    red, blue = Team(site, "red", "ruby"), Team(site, "blue", "azure")
    site.publish(site.package("lib", "1"), site.package("lib", "2"))
    red.yank("lib 2")
    red.channel("index")
    blue.yank("nothing")
    blue.channel("index")
    assert offered(site) == ["lib 1"]

    red.yank()
    assert "stays in force" in red.site.publish(site.package("lib", "2")).stderr
    assert offered(site) == ["lib 1"]
    assert list(red.channel("index", "--dry-run").json["changed"].values()) == ["added"]
    red.channel("index")
    assert offered(site) == ["lib 1", "lib 2"]

    red.yank("lib 1")
    red.channel("index")
    blue.channel("index", "--all-workspaces")
    assert offered(site) == ["lib 1", "lib 2"]


def test_a_yank_whose_author_was_not_recorded_outlasts_a_publish(site):
    red, blue = Team(site, "red", "ruby"), Team(site, "blue", "azure")
    red.yank("lib 2")
    red.site.publish(site.package("lib", "2"))
    (site.folder / ".recipes/patches.json").unlink()
    blue.yank()
    blue.site.publish(site.package("lib", "1"))
    assert offered(site) == ["lib 1"]


def test_a_patch_whose_author_was_not_recorded_is_lifted_by_those_who_build_its_package(site):
    red, blue = Team(site, "red", "ruby"), Team(site, "blue", "azure")
    red.yank("ruby 2")
    red.site.publish(site.package("ruby", "1"), site.package("ruby", "2"))
    (site.folder / ".recipes/patches.json").unlink()
    red.yank(), blue.yank()
    assert "--all-workspaces" in blue.channel("index").stderr
    assert offered(site) == ["ruby 1"]
    red.channel("index")
    assert offered(site) == ["ruby 1", "ruby 2"]


def test_a_rollback_is_refused_if_a_later_release_with_our_recipes_would_stay(site):
    now, before_the_revert = Team(site, "now", "ruby"), Team(site, "before", "ruby", "extra")
    now.night(NIGHTS[0])
    now.night(NIGHTS[1])
    before_the_revert.night(NIGHTS[2])
    assert "--all-workspaces" in now.channel("rollback", status=1).stderr
    now.channel("rollback", "--all-workspaces")
    assert offered(site) == ["ruby 1", "ruby 2"]


def test_another_workspaces_release_is_promoted_only_by_name(site):
    red, blue = Team(site, "red", "ruby"), Team(site, "blue", "azure")
    blue.night(NIGHTS[0])
    red.site.configure({"stable": {"type": "directory", "path": "stable"}})
    assert f"--release {NIGHTS[0]}" in red.channel("promote", "--to", "stable", status=1).stderr
    red.channel("promote", "--to", "stable", "--release", NIGHTS[0])

"""Two workspaces change two channels at random, overtake each other and are killed. A model follows along.

The commands are the functions behind `recipes`, with the real gate, and py-rattler is the client.
"""

import asyncio
import copy
import json
import random
import tempfile
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import date, timedelta

import pytest
import rattler
from rattler.exceptions import SolverError

from condabuild_tools.channels import targets
from condabuild_tools.channels.channel import Change, records_in
from condabuild_tools.channels.index import staging
from condabuild_tools.channels.index.checking import index_faults
from condabuild_tools.channels.index.indexed_channel import JOURNAL_KEY
from condabuild_tools.channels.package_file import verify_package
from condabuild_tools.channels.publishing import publish_uploads
from condabuild_tools.channels.release_record import ReleaseJob, read_releases
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.events import silent
from condabuild_tools.release.dry_run_channel import users_services
from condabuild_tools.release.promote import promote
from condabuild_tools.release.prune import prune
from condabuild_tools.release.publish_set import BuiltSet, publish_set
from condabuild_tools.release.rollback import roll_back
from condabuild_tools.workspace.workspace import Workspace
from tests.channels.clients import install
from tests.release.channel_model import ChannelModel, Nightly
from tests.release.interference import Interference, Killed

TEAMS = ("red", "blue")
SUBDIRS = ("linux-64", "noarch")
WEIGHTS = {"nightly": 32, "publish": 8, "plugin": 1, "promote": 12, "rollback": 15, "yank": 14, "prune": 18}
KILLED = OVERTAKEN = 0.3


@dataclass
class Target:
    url: str
    store: object
    model: ChannelModel = field(default_factory=ChannelModel)
    #: The model before the last change, which clients may see while that change is unfinished.
    previous: ChannelModel = field(default_factory=ChannelModel)


@dataclass
class Command:
    #: Runs it on the channel, given a function that opens one.
    run: object
    #: Makes the change in a model, given what was last planned, if anything. False means a refusal.
    effect: object
    target: str = "nightly"
    lifts_yanks: bool = False


class Trial:
    def __init__(self, make_site, kind, seed, stack, monkeypatch):
        self.random, self.monkeypatch = random.Random(seed), monkeypatch
        self.today, self.uploads, self.counts, self.log = date(2020, 1, 1), {}, Counter(), []
        self.yank_files = dict.fromkeys(TEAMS, frozenset())
        sites = {name: make_site(kind) for name in ("nightly", "stable")}
        self.site = sites["nightly"]
        self.workspaces = {team: self._workspace(team, sites) for team in TEAMS}
        self.services = {
            team: stack.enter_context(users_services(workspace, "nightly", silent))
            for team, workspace in self.workspaces.items()
        }
        self.targets = {
            name: Target(site.url, targets.open_store(self.workspaces["red"], name))
            for name, site in sites.items()
        }
        for name in self.targets:
            self.open("red", name).apply(lambda _: Change(reindex=True), silent)

    def _workspace(self, team, sites):
        root = self.site.root.parent / team
        for recipe in (f"{team}-lib", f"{team}-app"):
            (root / "recipes" / recipe).mkdir(parents=True)
            (root / "recipes" / recipe / "meta.yaml").write_text(f"package: {{name: {recipe}, version: 1.0}}")
        places = {}
        for name, site in sites.items():
            direct = (
                {"endpoint_url": f"http://{site.proxy.upstream}"}
                if site.proxy
                else {"path": str(site.folder)}
            )
            places[name] = site.target | direct
        places["nightly"]["patches"] = "patches.yaml"
        (root / "patches.yaml").write_text("patches: []")
        (root / "channels.yaml").write_text(json.dumps({"sources": [], "targets": places}))
        return Workspace.find(root)

    def open(self, team, name, watch=lambda store: store):
        # A new S3 client for each command would cost more than the command.
        with self.monkeypatch.context() as patch:
            patch.setattr(targets, "open_store", lambda *_: watch(self.targets[name].store))
            return targets.open_channel(self.workspaces[team], name)

    def step(self, *, may_be_overtaken=True):
        team = self.random.choice(TEAMS)
        [name] = self.random.choices(list(WEIGHTS), list(WEIGHTS.values()))
        command = getattr(self, name)(team)
        target, planned, commits = self.targets[command.target], [None], []
        yanks = self.yank_files[team] if command.target == "nightly" else frozenset()

        def change(model, plan):
            model.patch(team, yanks, lift=command.lifts_yanks)
            return is_held_back(plan) or command.effect(model, plan)

        def on_commit():
            target.previous = copy.deepcopy(target.model)
            commits.append(planned[-1])
            assert change(target.model, planned[-1]), "a change was made that the model refuses"

        interference = Interference(on_commit=on_commit)
        if self.random.random() < KILLED:
            interference.die_at = self.random.randint(1, self.random.choice([8, 20, 45]))
        if may_be_overtaken and self.random.random() < OVERTAKEN:
            interference.overtake = lambda: self.step(may_be_overtaken=False)
            interference.overtake_at = self.random.randint(1, 60)

        def open_channel(name):
            channel = self.open(team, name, interference.watched)
            apply = channel.apply
            channel.apply = lambda plan, report: apply(noting(plan, planned), report)
            return channel

        self.log.append(f"{team} {name} {command.target}")
        try:
            with interference.running():
                outcome = "held back" if is_held_back(command.run(open_channel)) else "done"
        except Killed:
            outcome = "killed late" if commits else "killed early"
        except RecipesError as error:
            outcome = "refused"
            self.log.append(f"  {error}")
        self.log.append(f"  {team} {name}: {outcome}")
        self.counts.update([f"{name} {outcome}", *["overtaken"] * interference.was_overtaken])
        if not interference.was_overtaken and "killed" not in outcome and all(map(is_held_back, commits)):
            model = copy.deepcopy(target.model)
            assert change(model, None) == (outcome == "done"), "the model decides otherwise"
            assert model.stored == target.model.stored, "the command left undone what the model does"
        self.check(target)

    def nightly(self, team):
        if is_new := self.random.random() < 0.75:
            self.today += timedelta(days=self.random.random() < 0.7)
        nightly = Nightly(team, f"{self.today:%Y%m%d}") if is_new else self._recent(team)
        uploads = self._files(nightly)
        job = {"variant": "cpu", "status": "built", "tested": True}
        jobs = [
            ReleaseJob(id=name, recipe=name, platform=each.key.partition("/")[0], files=[each.key], **job)
            for each in uploads
            for name in [each.record["name"]]
        ]
        built = BuiltSet(nightly.date, jobs, uploads)
        return Command(
            lambda channel: publish_set(self.services[team], channel("nightly"), built, dry_run=False),
            lambda model, plan: model.release(nightly, plan.release.id if plan else nightly.date + ".99"),
        )

    def publish(self, team):
        nightly = self._recent(team)
        return Command(
            lambda channel: publish_uploads(
                channel(target), self._files(nightly), dry_run=False, report=silent
            ),
            lambda model, _: model.publish(nightly),
            target := self._any_target(),
        )

    def plugin(self, team):
        nightly = self._recent(team)
        depends = [f"{team}-app =={nightly.version}"]
        plugin = verify_package(
            self.site.package(f"{team}-plugin", nightly.date, subdir="noarch", depends=depends)
        )
        return Command(
            lambda channel: publish_uploads(channel("nightly"), [plugin], dry_run=False, report=silent),
            lambda model, _: model.publish_plugin(nightly),
        )

    def promote(self, team):
        source = self.targets["nightly"]
        before = copy.deepcopy(source.model)
        named = self._some_release(before, team)

        def effect(model, plan):
            # The source is read before the destination is locked, so either of its states may count.
            for seen in (before, source.model):
                live = seen.releases(None, "live")
                id = named or (seen.releases(team, "live") or [None])[-1]
                if plan and source.model != before:
                    id = next((each for each in live if set(seen.sets[each].keys) == plan.release.keys), None)
                if id in live and seen.sets[id] in seen.visible:
                    return model.release(seen.sets[id], plan.release.id if plan else id[:8] + ".99")
            return False

        def run(channel):
            return promote(self.services[team], channel("nightly"), channel("stable"), named, dry_run=False)

        return Command(run, effect, "stable")

    def rollback(self, team):
        target, delete = self._any_target(), self.random.random() < 0.25
        named = self._some_release(self.targets[target].model, team)
        first_goal = self.targets[target].model.releases(team, "live")[-2:-1]

        def effect(model, plan):
            goals = [named] if named else [*first_goal, *model.releases(team, "live")[-2:-1], None]
            goal = plan.to.id if plan and plan.to.id in goals else goals[0]
            return model.roll_back(team, goal, named=bool(named), delete=delete)

        def run(channel):
            return roll_back(
                self.workspaces[team], channel(target), named, delete=delete, dry_run=False, report=silent
            )

        return Command(run, effect, target)

    def yank(self, team):
        """Edit the patches file. The edit is then applied, or left for whichever change comes next."""
        yanks = {each for each in sorted(self.yank_files[team]) if self.random.random() < 0.5}
        if self.random.random() < 0.6:
            yanks.add(self._recent(self.random.choice([team, *TEAMS])))
        self.yank_files[team] = frozenset(yanks)
        patches = [{"file": each.keys, "yank": True} for each in sorted(yanks)]
        (self.workspaces[team].root / "patches.yaml").write_text(json.dumps({"patches": patches}))
        if self.random.random() < 0.4:
            return getattr(self, self.random.choice(["nightly", "prune", "rollback"]))(team)
        return Command(
            lambda channel: channel("nightly").apply(lambda _: Change(reindex=True), silent),
            lambda model, _: True,
            lifts_yanks=True,
        )

    def prune(self, team):
        target, keep, unrecorded = self._any_target(), self.random.randint(1, 3), self.random.random() < 0.2

        def run(channel):
            return prune(
                self.workspaces[team],
                channel(target),
                keep,
                unrecorded=unrecorded,
                dry_run=False,
                report=silent,
            )

        return Command(run, lambda model, _: model.prune(team, keep, unrecorded=unrecorded), target)

    def _any_target(self):
        return self.random.choice(["nightly"] * 3 + ["stable"])

    def _recent(self, team):
        dates = sorted(each for each in self.uploads if each.team == team)[-4:]
        return self.random.choice(dates) if dates else Nightly(team, f"{self.today:%Y%m%d}")

    def _some_release(self, model, team):
        """None half of the time, and now and then the other team's."""
        ids = model.releases(self.random.choice([team, team, None]), "live", "withdrawn", "deleted")[-4:]
        return self.random.choice(ids) if ids and self.random.random() < 0.5 else None

    def _files(self, nightly):
        if nightly not in self.uploads:
            lib, app = (f"{nightly.team}-{part}" for part in ("lib", "app"))
            paths = [
                self.site.package(lib, nightly.version),
                self.site.package(
                    app, nightly.version, subdir="noarch", depends=[f"{lib} =={nightly.version}"]
                ),
            ]
            self.uploads[nightly] = [verify_package(path) for path in paths]
        return self.uploads[nightly]

    def check(self, target):
        store, model = target.store, target.model
        is_settled = not store.exists(JOURNAL_KEY)
        models = [model] if is_settled else [target.previous, model]
        stored = {
            f"{subdir}/{name}"
            for subdir in SUBDIRS
            for name in store.files(subdir)
            if name.endswith(".conda")
        }
        kept = set.intersection(*(keys_of(each, each.stored) for each in models))
        assert kept <= stored, "files are gone that the model keeps"
        for team, got in zip(TEAMS, asyncio.run(client_gets(target)), strict=True):
            offers = [{each for each in seen.visible if each.team == team} for seen in models]
            if is_settled:
                assert got == (max(offers[0]).keys if offers[0] else None)
            else:
                assert got in [each.keys for each in set.union(*offers)] or (got is None and not all(offers))
            assert set(got or ()) <= stored
        if is_settled:
            assert stored == kept
            indexes = {
                subdir: json.loads(store.read(f"{subdir}/repodata.json") or "{}") for subdir in SUBDIRS
            }
            listed = {f"{subdir}/{name}" for subdir in SUBDIRS for name in records_in(indexes[subdir])}
            assert listed == keys_of(model, model.visible)
            states = {each.id: "deleted" if each.deleted else each.state for each in read_releases(store)}
            assert {id: state for id, state in states.items() if state != "failed"} == model.states

    def finish(self):
        """One more writer leaves each channel sound and tidy, and micromamba installs from it."""
        for name, target in self.targets.items():
            # Without its patches, so that the model stays as it is.
            channel = self.open("red", name)
            channel.patches = None
            with self.monkeypatch.context() as patch:
                # The writers that died are this very process, so only their age can give them away.
                patch.setattr(staging, "ABANDONED_AFTER_SECONDS", -60)
                channel.apply(lambda _: Change(reindex=True), silent)
            self.check(target)
            assert list(index_faults(channel, silent, read_files=True)) == []
            assert [
                key for key in all_keys(target.store) if key.endswith(".partial") or "/incoming/" in key
            ] == []
            for team in {each.team for each in target.model.visible}:
                version = max(each for each in target.model.visible if each.team == team).version
                expected = [f"{team}-{part}-{version}-0" for part in ("app", "lib")]
                assert install("micromamba", target.url, f"{team}-app") == expected


def is_held_back(plan):
    return hasattr(plan, "release") and plan.release.state == "failed"


def noting(plan, planned):
    def noted(state):
        planned.append(plan(state))
        return planned[-1]

    return noted


def keys_of(model, sets):
    return {key for each in sets for key in each.keys} | {each.plugin_key for each in model.pinned}


def all_keys(store, folder=""):
    yield from (f"{folder}/{name}" for name in store.files(folder))
    for name in store.folders(folder):
        yield from all_keys(store, f"{folder}/{name}".lstrip("/"))


async def client_gets(target):
    """For each team, the keys that a client with an empty cache takes, or None."""
    url = target.store.root.as_uri() if hasattr(target.store, "root") else target.url
    with tempfile.TemporaryDirectory() as cache:
        gateway, answers = rattler.Gateway(cache), []
        for team in TEAMS:
            try:
                records = await rattler.solve([url], [f"{team}-app"], gateway=gateway, platforms=SUBDIRS)
                answers.append(sorted(f"{each.subdir}/{each.file_name}" for each in records))
            except SolverError:
                answers.append(None)
        return answers


def run_trial(make_site, monkeypatch, kind, seed, steps):
    with ExitStack() as stack:
        trial = Trial(make_site, kind, seed, stack, monkeypatch)
        try:
            for _ in range(steps):
                trial.step()
            trial.finish()
        finally:
            print(*trial.log[-40:], json.dumps(trial.counts, sort_keys=True), sep="\n")
    for name in WEIGHTS.keys() - {"plugin"}:
        assert trial.counts[f"{name} done"], f"no {name} succeeded, so the trial shows little"
    outcomes = {name.partition(" ")[2] or name for name in trial.counts}
    assert outcomes >= {"refused", "killed early", "killed late", "overtaken"}


def test_random_changes(make_site, monkeypatch):
    run_trial(make_site, monkeypatch, "directory", seed=0, steps=150)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(1, 41))
def test_ten_thousand_steps_on_a_directory(make_site, monkeypatch, seed):
    run_trial(make_site, monkeypatch, "directory", seed, steps=250)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(101, 105))
def test_a_thousand_steps_on_minio(make_site, monkeypatch, seed):
    run_trial(make_site, monkeypatch, "s3", seed, steps=250)

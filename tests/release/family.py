"""A family of three recipes in two variants, whose nights are written as tiny packages and not built."""

import pytest

from condabuild_tools.channels.package_file import other_file, verify_package
from condabuild_tools.channels.release_record import ReleaseJob, read_releases
from condabuild_tools.channels.targets import open_channel
from condabuild_tools.release.dry_run_channel import users_services
from condabuild_tools.release.publish_set import BuiltSet, publish_set
from condabuild_tools.workspace.workspace import Workspace
from tests.channels.clients import install

RECIPES = ("core", "vision", "audio")
VARIANTS = {"cpu": "", "cuda": "virtual_packages: {__cuda: '12.0'}\n"}


def stems(date, variant, recipes=RECIPES):
    return sorted(f"{recipe}-1.0.dev{date}-{variant}_0" for recipe in recipes)


class Family:
    def __init__(self, site):
        self.site = site
        self.events = []
        (site.root / "variants").mkdir()
        for name in VARIANTS:
            self.mark(name)

    def mark(self, variant, text=""):
        (self.site.root / "variants" / f"{variant}.yaml").write_text(VARIANTS.get(variant, "") + text)

    def night(
        self,
        date,
        *,
        variants=tuple(VARIANTS),
        platforms=("linux-64",),
        dry_run=False,
        extra=None,
        recipes=RECIPES,
        name="",
        **settings,
    ):
        """Returns the release. `extra` is one more job, with its file."""
        jobs, uploads = ([extra[0]], [extra[1]]) if extra else ([], [])
        for variant in variants:
            for platform in platforms:
                for recipe in recipes:
                    job, files = self._job(date, recipe, variant, platform, **settings)
                    jobs.append(job)
                    uploads += files
        workspace = Workspace.find(self.site.root)
        with users_services(workspace, "t", self.events.append) as services:
            night = BuiltSet(date, jobs, uploads, name=name)
            return publish_set(services, self.site.channel, night, dry_run=dry_run).release

    def release(self, version, date, **settings):
        return self.night(date, name=version, version=version, **settings)

    def _job(
        self,
        date,
        recipe,
        variant,
        platform,
        *,
        failed=(),
        optional=(),
        index=None,
        tested=True,
        wheel=False,
        number=0,
        version=None,
    ):
        """`failed` and the keys of `index` are `RECIPE/VARIANT`; `optional` names recipes and variants."""
        name, version = f"{recipe}/{variant}", version or f"1.0.dev{date}"
        job = {"id": f"{name}/{platform}", "recipe": recipe, "variant": variant, "platform": platform}
        job["optional"] = recipe in optional or variant in optional
        if name in failed:
            return ReleaseJob(**job, status="failed", reason="the build script failed"), []
        depends = ["__cuda >=12"] * (variant == "cuda")
        depends += [f"core {version} {variant}_{number}"] * (recipe in RECIPES[1:])
        fields = {"depends": depends, "build_number": number + 100 * (variant == "cuda")}
        fields |= (index or {}).get(name, {})
        fields["depends"] += fields.pop("needs", [])
        files = [
            verify_package(
                self.site.package(recipe, version, f"{variant}_{number}", subdir=platform, **fields)
            )
        ]
        if wheel and recipe == "core":
            files.append(other_file(files[0].path, f"wheels/core-{version}+{variant}-py3-none-any.whl"))
        return ReleaseJob(**job, status="built", tested=tested, files=[file.key for file in files]), files

    def users_get(self, url=None):
        """What a real client installs without a GPU, and with one."""
        return [install("micromamba", url or self.site.url, *RECIPES, cuda=cuda) for cuda in ("", "12.0")]

    def assert_users_get(self, date, url=None):
        assert self.users_get(url) == [stems(date, "cpu"), stems(date, "cuda")]

    def states(self, target="t"):
        channel = open_channel(Workspace.find(self.site.root), target)
        return {release.id: release.state for release in read_releases(channel.documents)}

    def warnings(self):
        return "\n".join(event.text for event in self.events if getattr(event, "warning", False))


@pytest.fixture
def family(site):
    return Family(site)

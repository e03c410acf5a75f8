from condabuild_tools.core.events import silent
from condabuild_tools.core.files import sha256_of
from condabuild_tools.release.prune import prune
from condabuild_tools.release.receipts import Receipt, write_receipt
from condabuild_tools.workspace.workspace import Workspace
from tests.channels.loopback import Answer
from tests.release.test_prune import NIGHTS, dates


def test_prune_first_makes_room_but_only_for_a_set_that_will_be_published(make_site, tmp_path):
    site = make_site("prefix")
    (site.root / "recipes/core").mkdir(parents=True)
    (site.root / "recipes/core/meta.yaml").write_text("package: {name: core, version: '1.0'}")
    (site.root / "variants").mkdir()
    (site.root / "variants/cpu.yaml").touch()

    def room_for_two(number, forward):
        is_full = site.proxy.requests[-1].method == "POST" and len(site.server.files) >= 2
        return Answer(507) if is_full else forward()

    def nightly(date, *options, depends=(), status=0):
        file = site.package("core", f"1.0.dev{date}", into=tmp_path / date, depends=depends)
        files = {f"linux-64/{file.name}": sha256_of(file)}
        receipt = Receipt(job="core/cpu/linux-64", subdir="linux-64", date=date, status="built", files=files)
        write_receipt(tmp_path / date, receipt)
        return site.run("nightly", "--to", "t", "--from", tmp_path / date, *options, status=status).stderr

    site.proxy.arm(room_for_two)
    assert "needs a `keep`" in nightly(NIGHTS[0], "--prune-first", status=2)
    site.configure(keep=2)
    nightly(NIGHTS[0])
    nightly(NIGHTS[1])
    said = nightly(NIGHTS[2], status=1)
    assert "`t` is full" in said and "--prune-first" in said
    nightly(NIGHTS[2], "--prune-first", depends=["missing"], status=1)
    assert dates(site) == NIGHTS[:2]
    for _ in range(2):
        nightly(NIGHTS[2], "--prune-first")
        assert dates(site) == NIGHTS[1:3]


def test_room_is_made_only_on_the_platforms_that_get_a_new_set(family):
    site, workspace = family.site, Workspace.find(family.site.root)
    for date in NIGHTS[:3]:
        for platform in ("linux-64", "linux-aarch64"):
            night = {"variants": ["cpu"], "platforms": [platform], "recipes": ["core"]}
            tonight = family.night(date, dry_run=True, **night)
            prune(workspace, site.channel, 2, room_for=tonight, dry_run=False, report=silent)
            family.night(date, **night)
    for platform in ("linux-64", "linux-aarch64"):
        kept = sorted(file.name for file in (site.folder / platform).glob("*.conda"))
        assert kept == [f"core-1.0.dev{date}-cpu_0.conda" for date in NIGHTS[1:3]]

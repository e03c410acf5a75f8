"""What leaves the coordinator."""

import json
import subprocess
from dataclasses import replace

import pytest

from condabuild_tools.building.options import BuildOptions
from condabuild_tools.building.shared_cache import SharedCache
from condabuild_tools.core import platforms
from condabuild_tools.core.errors import InputError, RecipesError
from condabuild_tools.core.events import silent
from condabuild_tools.core.job import Job
from condabuild_tools.execution import source_bundles
from condabuild_tools.execution.cluster import Cluster
from condabuild_tools.execution.transfer import Transfer
from condabuild_tools.planning.planner import make_plan
from condabuild_tools.planning.selection import Selection
from condabuild_tools.planning.staging import recipe_files
from condabuild_tools.solving.services import Services
from condabuild_tools.workspace.channels_file import BuildCache
from condabuild_tools.workspace.workspace import Workspace

TOKEN = "publishing-token-5f1c9a"


@pytest.fixture
def ship(pit, tmp_path, monkeypatch):
    """Returns a job's spec, with its bundles unpacked under `arrived`."""
    monkeypatch.setenv("RECIPES_CACHE_DIR", str(pit.cache))
    monkeypatch.setenv("UPLOADER", TOKEN)
    pit.edit(
        "channels.yaml", "targets:", "targets:\n  public: {type: anaconda, owner: acme, token_env: UPLOADER}"
    )
    file, shared = pit.recipe("r"), SharedCache(BuildCache(url=str(tmp_path / "shared")), silent)

    def ship(*, channels=(), sandboxed=False, **facts):
        services = Services(Workspace.find(pit.root), silent, channels=channels, sandboxed=sandboxed)
        files = recipe_files(services.workspace.recipe("r"), services)
        job = replace(Job("r/cpu", "r", file, "cpu", "linux-64", "linux-64", files=files), **facts)
        spec = json.loads(Transfer(BuildOptions(), services, shared).send(job, []))
        for folder, sha256 in spec["bundles"].items():
            source_bundles.unpack(sha256, tmp_path / "arrived" / folder, shared, services.cache)
        return spec

    return ship


def test_variables_travel_but_secrets_and_this_machines_own_do_not(ship, monkeypatch):
    monkeypatch.setenv("USE_FAST", "1")
    monkeypatch.setenv("HEADER", f"Bearer {TOKEN}")
    monkeypatch.delenv("SOURCE_DATE_EPOCH", raising=False)
    spec = ship(passed_env=("USE_FAST", "NOT_SET_HERE", "UPLOADER", "HEADER", "PATH"))
    assert spec["variables"] == {"USE_FAST": "1", "NOT_SET_HERE": None, "SOURCE_DATE_EPOCH": None}
    assert TOKEN not in json.dumps(spec)


def test_a_secret_in_the_rendered_recipe_or_a_channel_is_refused(ship):
    with pytest.raises(RecipesError, match=r"\$UPLOADER is part of the rendered recipe"):
        ship(sources=({"url": f"http://127.0.0.1:1/a.tgz?key={TOKEN}"},))
    with pytest.raises(RecipesError, match="holds a password"):
        ship(channels=["http://me:hunter2222@127.0.0.1:1/channel"])


def test_a_checkout_arrives_whole_but_for_its_credentials(ship, tmp_path):
    checkout = tmp_path / "checkout"
    (checkout / "empty").mkdir(parents=True)
    (checkout / "run.sh").write_text("true\n")
    (checkout / "run.sh").chmod(0o755)
    (checkout / "link").symlink_to("run.sh")
    for words in (
        "init -q",
        "add .",
        "-c user.name=t -c user.email=t@localhost commit -qm first",
        "config http.extraheader checkout-credential",
        "remote add origin http://checkout-credential@127.0.0.1:1/r.git",
    ):
        subprocess.run(["git", *words.split()], cwd=checkout, check=True)

    spec = ship(sources=({"path": str(checkout)},))
    arrived = tmp_path / "arrived" / spec["job"]["sources"][0]["path"]
    assert "checkout-credential" not in (arrived / ".git/config").read_text()
    assert (arrived / "empty").is_dir()
    assert ship(sources=({"path": str(checkout)},))["bundles"] == spec["bundles"]
    assert subprocess.check_output(["git", "status", "--porcelain"], cwd=arrived) == b""


def test_a_sandboxed_recipe_cannot_have_an_outside_folder_sent(ship, tmp_path):
    (tmp_path / "private").mkdir()
    with pytest.raises(InputError, match="the sandbox does not allow"):
        ship(sandboxed=True, sources=({"path": str(tmp_path / "private")},))
    assert not (tmp_path / "shared").exists()


def test_a_recipe_edited_since_the_plan_is_not_sent(ship):
    with pytest.raises(RecipesError, match="changed after the run began"):
        ship(files={"meta.yaml": "as it was planned"})


@pytest.mark.parametrize(
    "address", ["dask://host", "tcp://host:1", "dask://host:99999", "ssh://", "ssh://a,-oX"]
)
def test_a_wrong_address_is_refused_before_anything_connects(address):
    with pytest.raises(InputError):
        Cluster(address)


@pytest.mark.parametrize(
    ("machines", "builder"),
    [
        (["linux-64", "linux-aarch64"], "linux-aarch64"),
        (["linux-64", "osx-arm64"], "linux-64"),
        (["osx-arm64"], "linux-aarch64"),
    ],
)
def test_a_platform_is_cross_compiled_only_where_it_has_no_worker(machines, builder):
    assert platforms.build_platform_for("linux-aarch64", machines) == builder


def test_the_plan_builds_natively_where_the_farm_has_a_worker(pit, monkeypatch):
    monkeypatch.setenv("RECIPES_CACHE_DIR", str(pit.cache))
    pit.recipe("r", "requirements:\n  build:\n    - cross-tool  # [build_platform != target_platform]\n")
    with Services(Workspace.find(pit.root), silent) as services:
        native, cross = (
            make_plan(Selection(platforms=("linux-aarch64",), machines=machines), services).jobs[0]
            for machines in (("linux-64", "linux-aarch64"), ("linux-64",))
        )
    assert (native.build_subdir, native.specs("build")) == ("linux-aarch64", [])
    assert (cross.build_subdir, cross.specs("build")) == ("linux-64", ["cross-tool"])

import base64
import hashlib
import itertools
import json
import os
import shutil

import pytest
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from condabuild_tools.channels.evidence_files import attestation_fault
from tests.channels.clients import listed
from tests.channels.loopback import Answer, Proxy, serving
from tests.evidence.checkers import PUBLISH, cosign_accepts, new_key, valid_sbom
from tests.release.family import Family
from tests.support.workspaces import payload_of
from tests.wheels.test_index import wheel_of

LIB = "linux-64/lib-1.0-0.conda"
CORE = "linux-64/core-1.0.dev20260101-cpu_0.conda"
SIGNING = {"key_env": "STAMP", "public_keys": "first.pub"}
URL = "https://packages.example.org/acme"
slow = pytest.mark.slow


@pytest.fixture
def signing(monkeypatch):
    def turn_on(site, name="first", **target):
        monkeypatch.setenv("STAMP", new_key(site.root / f"{name}.pub"))
        site.configure(**{"signing": SIGNING, "public_url": URL} | target)
        return site

    return turn_on


def statement_in(sigs):
    return json.loads(base64.b64decode(json.loads(sigs)[-1]["dsseEnvelope"]["payload"]))


def problems(site, target="t"):
    finished = site.run("channel", "verify", target, "--json", status=None)
    assert finished.status == bool(finished.json["problems"]), finished.stderr
    return finished.json["problems"]


def evidence_in(folder):
    files = (file for suffix in (".sigs", ".cdx.json") for file in folder.rglob(f"*{suffix}"))
    return sorted(file.relative_to(folder).as_posix() for file in files)


def beside(keys):
    return sorted(key + suffix for key in keys for suffix in (".sigs", ".cdx.json"))


def test_cosign_verifies_offline_and_refuses_a_changed_package_or_another_key(site, signing, tmp_path):
    package, wheel = site.package("lib"), wheel_of(tmp_path, "1.0")
    signing(site).publish(package, wheel)
    key, sigs = site.root / "first.pub", (site.folder / f"{LIB}.sigs").read_bytes()
    assert statement_in(sigs) == {
        "_type": "https://in-toto.io/Statement/v1",
        "subject": [
            {"name": package.name, "digest": {"sha256": hashlib.sha256(package.read_bytes()).hexdigest()}}
        ],
        "predicateType": PUBLISH,
        "predicate": {"targetChannel": URL},
    }
    assert cosign_accepts(site.folder / LIB, sigs, key)
    assert cosign_accepts(wheel, next(site.folder.rglob("*.whl.sigs")).read_bytes(), key)
    assert not cosign_accepts(site.package("lib", into="changed", payload=b"other"), sigs, key)
    new_key(tmp_path / "other.pub")
    assert not cosign_accepts(package, sigs, tmp_path / "other.pub")
    assert problems(site) == []

    site.publish(package)
    assert (site.folder / f"{LIB}.sigs").read_bytes() == sigs
    next(site.folder.rglob("*.whl.sigs")).unlink()
    assert problems(site) == [f"wheels/cpu/dot-py/{wheel.name} has no attestation"]


@pytest.mark.parametrize(
    "kind",
    ["directory", "anaconda", *(pytest.param(each, marks=slow) for each in ("s3", "prefix", "artifactory"))],
)
def test_evidence_comes_and_goes_with_its_package(make_site, signing, kind):
    family = Family(signing(make_site(kind)))
    old, new = (
        family.night(date, variants=["cpu"], recipes=["core"]).keys for date in ("20260101", "20260102")
    )
    store = family.site.channel.documents
    assert all(map(store.exists, beside(old | new)))
    assert statement_in(store.read(f"{CORE}.sigs"))["predicate"] == {"targetChannel": URL}
    assert valid_sbom(store.read(f"{CORE}.cdx.json").decode())["metadata"]["component"]["name"] == "core"
    assert problems(family.site) == []
    family.site.run("channel", "prune", "t", "--keep", "1")
    assert list(filter(store.exists, beside(old | new))) == beside(new)


def resigned(site, **changes):
    """The attestation of LIB, changed and signed with the right key, as another tool might sign."""
    sigs = (site.folder / f"{LIB}.sigs").read_text()
    [bundle], payload = json.loads(sigs), json.dumps(statement_in(sigs) | changes).encode()
    key = serialization.load_pem_private_key(os.environ["STAMP"].encode(), None)
    signed = b"DSSEv1 28 application/vnd.in-toto+json %d %b" % (len(payload), payload)
    signature = base64.b64encode(key.sign(signed, ec.ECDSA(hashes.SHA256()))).decode()
    bundle["dsseEnvelope"] |= {
        "payload": base64.b64encode(payload).decode(),
        "signatures": [{"sig": signature}],
    }
    return bundle


def test_verify_names_each_way_in_which_an_attestation_can_be_wrong(site, signing, monkeypatch):
    signing(site).publish(site.package("lib"))
    file, good = site.folder / f"{LIB}.sigs", resigned(site)
    [subject] = statement_in(file.read_text())["subject"]
    forged = resigned(site, note="added")
    forged["dsseEnvelope"]["signatures"] = good["dsseEnvelope"]["signatures"]
    foreign = resigned(site, predicateType="https://slsa.dev/provenance/v1")
    cases = [
        ([good], None),
        ([good, foreign], None),
        ([foreign], "is not a CEP 27 publish attestation"),
        ([resigned(site, subject=[subject | {"name": "lib-2.0-0.conda"}])], "is for another file"),
        ([resigned(site, subject=[subject, subject])], "is for another file"),
        ([resigned(site, subject=[subject | {"digest": {"sha256": "0" * 64}}])], "is for other bytes"),
        ([resigned(site, predicate={"targetChannel": f"{URL}-nightly"})], "is for the channel"),
        ([resigned(site, predicate=None)], "is for the channel"),
        ([resigned(site, subject="text")], "is malformed"),
        ([{}], "is malformed"),
        ([], "is not a list"),
        (good, "is not a list"),
        ([good] * 5000, "is not JSON"),
        ([forged], "is not signed by a trusted key"),
    ]
    monkeypatch.delenv("STAMP")
    for content, cause in cases:
        file.write_text(json.dumps(content))
        fault = attestation_fault(site.channel, LIB, subject["digest"]["sha256"])
        assert cause in fault if cause else fault is None
    assert problems(site) == [f"{LIB} has an attestation that is not signed by a trusted key"]


def test_promote_checks_the_source_and_signs_for_the_destination(family, signing, monkeypatch):
    site = signing(family.site)
    keys = family.night("20260101", variants=["cpu"]).keys
    monkeypatch.delenv("STAMP")
    monkeypatch.setenv("SEAL", new_key(site.root / "stable.pub"))
    signed = {"key_env": "SEAL", "public_keys": "stable.pub"}
    site.configure({"stable": {"type": "directory", "path": "stable", "signing": signed}})

    sigs = (site.folder / f"{CORE}.sigs").rename(site.root / "aside")
    refused = site.run("channel", "promote", "t", "--to", "stable", status=1)
    assert f"{CORE} has no attestation" in refused.stderr
    assert not list(site.root.glob("stable/*/*.conda"))

    sigs.rename(site.folder / f"{CORE}.sigs")
    site.run("channel", "promote", "t", "--to", "stable")
    stable = site.root / "stable"
    assert evidence_in(stable) == beside(keys)
    sigs = (stable / f"{CORE}.sigs").read_bytes()
    assert statement_in(sigs)["predicate"] == {"targetChannel": stable.as_uri()}
    assert cosign_accepts(stable / CORE, sigs, site.root / "stable.pub")
    assert problems(site, "stable") == []


@slow
@pytest.mark.parametrize("kind", ["s3", "anaconda", "prefix"])
def test_older_files_can_be_signed_on_any_kind_of_target(make_site, signing, kind):
    site = make_site(kind)
    site.publish(package := site.package("lib"))
    assert problems(signing(site)) == [f"{LIB} has no attestation"]
    site.run("channel", "sign", "t", "--unverified")
    assert problems(site) == []
    assert cosign_accepts(package, site.channel.documents.read(f"{LIB}.sigs"), site.root / "first.pub")


def test_older_files_are_signed_only_when_asked_and_keys_can_be_rotated(site, signing):
    site.publish(site.package("lib"))
    (site.folder / f"{LIB}.cdx.json").unlink()
    signing(site)
    assert problems(site) == [f"{LIB} has no attestation"]
    assert "--unverified" in site.run("channel", "sign", "t", status=1).stderr
    assert site.run("channel", "sign", "t", "--unverified", "--dry-run", "--json").json["signed"] == [LIB]
    assert evidence_in(site.folder) == []
    site.run("channel", "sign", "t", "--unverified")
    assert evidence_in(site.folder) == beside([LIB])

    signing(site, "second", signing=SIGNING | {"public_keys": ["first.pub", "second.pub"]})
    assert problems(site) == []
    assert site.run("channel", "sign", "t", "--json").json["signed"] == [LIB]
    assert site.run("channel", "sign", "t", "--json").json["signed"] == []
    site.configure(signing=SIGNING | {"public_keys": "second.pub"})
    assert problems(site) == []
    sigs = (site.folder / f"{LIB}.sigs").read_bytes()
    assert cosign_accepts(site.folder / LIB, sigs, site.root / "first.pub", bundle=0)
    assert cosign_accepts(site.folder / LIB, sigs, site.root / "second.pub", bundle=1)


def test_sign_refuses_a_file_that_was_swapped_since_its_release(family, signing):
    family.night("20260101", variants=["cpu"], recipes=["core"])
    site = signing(family.site)
    site.package("core", "1.0.dev20260101", "cpu_0", payload=b"x" * 999).replace(site.folder / CORE)
    site.run("channel", "index", "t")
    refused = site.run("channel", "sign", "t", "--unverified", status=1)
    assert "is not the file that its release published" in refused.stderr
    assert not (site.folder / f"{CORE}.sigs").exists()


def test_a_missing_or_wrong_key_is_refused_before_anything_is_built(pit, tmp_path):
    target = {"type": "directory", "path": "channel", "signing": SIGNING}
    pit.write("channels.yaml", json.dumps({"sources": [], "targets": {"t": target}}))
    pit.recipe("lib", f"build: {{script: touch {tmp_path}/ran}}")
    new_key(pit.root / "first.pub")
    for words in (["build", "--publish", "t"], ["publish", "lib", "--to", "t"], ["nightly", "--to", "t"]):
        assert "$STAMP is not set" in pit.run(*words, status=2).err
    for key, cause in [
        (new_key(tmp_path / "other.pub"), "is not one that `t` trusts"),
        (new_key(tmp_path / "large.pub", "P-384"), "ECDSA P-256"),
        ("private.pem", "set the variable to that file's content"),
    ]:
        refused = pit.run("build", "--publish", "t", status=2, env={"STAMP": key})
        assert cause in refused.err and key.splitlines()[:2][-1] not in refused.err
    assert not (tmp_path / "ran").exists()


def test_a_recipe_does_not_get_the_key_even_if_it_asks(pit):
    target = {"type": "directory", "path": "channel", "signing": SIGNING}
    pit.write("channels.yaml", json.dumps({"sources": [], "targets": {"t": target}}))
    pit.env["STAMP"] = new_key(pit.root / "first.pub")
    script = 'echo "${STAMP:-none}" | wc -l > $PREFIX/lines'
    pit.recipe("lib", f"build:\n  script_env: [STAMP]\n  script: '{script}'\n")
    built = pit.build("--publish", "t")
    assert payload_of(built.package("lib")) == {"lines": "1\n"}
    assert evidence_in(pit.root / "channel") == beside([f"linux-64/{built.package('lib').name}"])


def test_taking_files_away_needs_no_key(family, signing, monkeypatch):
    site = signing(family.site)
    for date in ("20260101", "20260102"):
        family.night(date, variants=["cpu"], recipes=["core"])
    monkeypatch.delenv("STAMP")
    site.run("channel", "rollback", "t", "--delete")
    assert evidence_in(site.folder) == beside([CORE])
    site.run("channel", "prune", "t", "--keep", "1")
    site.run("channel", "yank", "t", "core *", "--reason", "broken")
    assert evidence_in(site.folder) == beside([CORE])


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({}, "expected `key_env` and `public_keys`"),
        ({"key_env": "STAMP"}, "needs `public_keys`"),
        (SIGNING | {"key_env": "-----BEGIN PRIVATE KEY----- abcdefgh"}, "not the secret itself"),
        (SIGNING | {"public_keys": "-----BEGIN PRIVATE KEY----- abcdefgh"}, "not a key itself"),
        (SIGNING | {"public_keys": "channels.yaml"}, "is not an ECDSA P-256 public key"),
        (SIGNING | {"public_keys": "gone.pub"}, "gone.pub"),
        ({"public_keys": "first.pub"}, "needs its signing key"),
        ({"identities": "https://github.com/acme*"}, "would trust strangers"),
        ({"identities": "https://github.com/acme/recipes/*"}, "id-token: write"),
    ],
)
def test_wrong_settings_are_explained(site, signing, monkeypatch, settings, cause):
    for variable in ("ACTIONS_ID_TOKEN_REQUEST_URL", "SIGSTORE_ID_TOKEN"):
        monkeypatch.delenv(variable, raising=False)
    refused = signing(site, signing=settings).publish(site.package("lib"), status=2)
    assert cause in refused.stderr and "abcdefgh" not in refused.stderr
    assert not site.folder.exists()


@slow
@pytest.mark.parametrize("fault", ["kill", "full"])
def test_no_fault_leaves_a_package_without_its_attestation_or_the_reverse(site, signing, fault):
    signing(site).publish(site.package("lib"))
    before = shutil.copytree(site.folder, site.root.parent / "before")
    packages = [site.package("lib", "2.0"), site.package("app", subdir="noarch")]
    for step in itertools.count(1):
        shutil.rmtree(site.folder)
        shutil.copytree(before, site.folder)
        if site.publish(*packages, disk_fault=(fault, step), status=None).status == 0:
            break
        in_place = [file.relative_to(site.folder).as_posix() for file in site.folder.glob("*/*.conda")]
        assert set(beside(in_place)) <= set(evidence_in(site.folder))
        site.run("channel", "index", "t")
        assert evidence_in(site.folder) == beside(listed(site.url))
        assert len(listed(site.url)) in (1, 3)
    assert step > 10


def test_a_server_that_refuses_a_file_is_left_with_no_evidence_of_it(make_site, signing):
    site = signing(make_site("prefix"))
    forward = site.proxy.stand_in
    site.proxy.stand_in = lambda request: (
        Answer(403) if request.method == "POST" and b"lib-2.0" in request.body else forward(request)
    )
    site.publish(site.package("lib"), site.package("lib", "2.0"), status=1)
    assert evidence_in(site.root / "records" / "t") == beside(listed(site.url)) == beside([LIB])


def test_a_hosted_targets_public_url_is_in_install_commands_but_is_never_read(make_site):
    family = Family(make_site("prefix"))
    mirror = Proxy(family.site.url)
    with serving(mirror) as url:
        family.site.configure(public_url=f"{url}/mirror")
        release = family.night("20260101", variants=["cpu"], recipes=["core"])
    records = family.site.root / "records" / "t" / "releases" / release.id
    assert any(f"{url}/mirror" in file.read_text() for file in records.rglob("*.y*ml"))
    assert mirror.requests == []

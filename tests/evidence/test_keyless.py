"""What of keyless signing can be tried without Sigstore: whom we trust, and how we fail."""

import base64
import json
import time
from datetime import UTC, datetime

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from sigstore.errors import VerificationError

from condabuild_tools.evidence.keyless import TrustedIdentities
from condabuild_tools.workspace.signing import GITHUB_ISSUER
from tests.channels.loopback import Answer, serving
from tests.evidence.checkers import new_key

OURS = "https://github.com/acme/recipes/*"
WORKFLOW = "https://github.com/acme/recipes/.github/workflows/recipes-nightly.yml@refs/heads/main"
ISSUER_EXTENSION = x509.ObjectIdentifier("1.3.6.1.4.1.57264.1.1")
KEY = ec.generate_private_key(ec.SECP256R1())


def certificate(identity=WORKFLOW, issuer=GITHUB_ISSUER):
    name = x509.Name.from_rfc4514_string("CN=test")
    dates = datetime(2026, 1, 1, tzinfo=UTC), datetime(2036, 1, 1, tzinfo=UTC)
    builder = x509.CertificateBuilder(name, name, KEY.public_key(), 1, *dates)
    builder = builder.add_extension(
        x509.SubjectAlternativeName([x509.UniformResourceIdentifier(identity)]), True
    )
    builder = builder.add_extension(x509.UnrecognizedExtension(ISSUER_EXTENSION, issuer.encode()), False)
    return builder.sign(KEY, hashes.SHA256())


def encoded(content):
    return base64.b64encode(content).decode()


def trust_config(url):
    """A Sigstore whose every service is at `url`."""
    since = {"validFor": {"start": "2026-01-01T00:00:00Z"}}
    der = KEY.public_key().public_bytes(
        serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo
    )
    key = {"rawBytes": encoded(der), "keyDetails": "PKIX_ECDSA_P256_SHA_256", **since}
    log = {
        "baseUrl": url,
        "hashAlgorithm": "SHA2_256",
        "publicKey": key,
        "logId": {"keyId": encoded(bytes(32))},
    }
    chain = {"certificates": [{"rawBytes": encoded(certificate().public_bytes(serialization.Encoding.DER))}]}
    authority = {"subject": {"organization": "test", "commonName": "test"}, "uri": url, "certChain": chain}
    services = [{"url": url, "majorApiVersion": 1, "operator": "test", **since}]
    return {
        "mediaType": "application/vnd.dev.sigstore.clienttrustconfig.v0.1+json",
        "trustedRoot": {
            "mediaType": "application/vnd.dev.sigstore.trustedroot+json;version=0.1",
            **dict.fromkeys(["tlogs", "ctlogs"], (log,)),
            **dict.fromkeys(["certificateAuthorities", "timestampAuthorities"], (authority | since,)),
        },
        "signingConfig": {
            "mediaType": "application/vnd.dev.sigstore.signingconfig.v0.2+json",
            **dict.fromkeys(["caUrls", "oidcUrls", "rekorTlogUrls", "tsaUrls"], services),
            **{name: {"selector": "ANY"} for name in ("rekorTlogConfig", "tsaConfig")},
        },
    }


def id_token():
    now = int(time.time())
    claims = {
        "iss": GITHUB_ISSUER,
        "sub": "repo:acme/recipes",
        "aud": "sigstore",
        "iat": now,
        "exp": now + 600,
    }
    parts = (json.dumps({"alg": "RS256"}), json.dumps(claims), "signature")
    return ".".join(base64.urlsafe_b64encode(part.encode()).decode().rstrip("=") for part in parts)


def test_an_identity_must_match_whole_and_come_from_the_issuer():
    trusted = TrustedIdentities([OURS], GITHUB_ISSUER)
    trusted.verify(certificate())
    for other in (
        certificate(WORKFLOW.replace("/recipes/", "/recipes-fork/")),
        certificate(WORKFLOW.replace("github.com", "githubxcom")),
        certificate(f"https://example.org/{WORKFLOW}"),
        certificate(issuer="https://example.org"),
    ):
        with pytest.raises(VerificationError):
            trusted.verify(other)


def test_nothing_is_published_while_sigstore_is_down_and_no_bare_certificate_is_trusted(site, monkeypatch):
    monkeypatch.setenv("STAMP", new_key(site.root / "old.pub"))
    site.configure(signing={"key_env": "STAMP", "public_keys": "old.pub"})
    site.publish(site.package("old"))
    requests = []
    with serving(lambda request: requests.append(request) or Answer(503, b'{"message": "down"}')) as url:
        (site.root / "trust.json").write_text(json.dumps(trust_config(url)))
        site.configure(signing={"identities": OURS, "trust_config": "trust.json", "public_keys": "old.pub"})
        monkeypatch.setenv("SIGSTORE_ID_TOKEN", token := id_token())
        for command in (["publish", site.package("lib"), "--to", "t"], ["channel", "sign", "t"]):
            said = site.run(*command, status=1).stderr
            assert "cannot sign through Sigstore" in said and token not in said
        assert {(each.path, each.headers["Authorization"]) for each in requests} == {
            ("/api/v2/signingCert", f"Bearer {token}")
        }
        assert not list(site.folder.rglob("lib-*"))
        site.run("channel", "verify", "t")

        sigs = site.folder / "linux-64/old-1.0-0.conda.sigs"
        [bundle] = json.loads(sigs.read_text())
        raw = encoded(certificate().public_bytes(serialization.Encoding.DER))
        sigs.write_text(json.dumps([bundle | {"verificationMaterial": {"certificate": {"rawBytes": raw}}}]))
        assert "is not signed by a trusted identity" in site.run("channel", "verify", "t", status=1).stderr

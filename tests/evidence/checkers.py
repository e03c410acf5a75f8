"""The outside tools that judge our evidence: openssl's keys, cosign and CycloneDX's validator."""

import json
import subprocess
import tempfile
from pathlib import Path

from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator

from tests.channels.loopback import Answer, serving
from tests.support.programs import program

PUBLISH = "https://schemas.conda.org/attestations-publish-1.schema.json"


def new_key(public_file, curve="P-256"):
    """Make a key as the docs say to. Writes its public half, and returns the private one."""

    def openssl(*words, text=None):
        command = [program("openssl"), *words]
        return subprocess.run(command, input=text, check=True, capture_output=True, text=True).stdout

    private = openssl("genpkey", "-algorithm", "EC", "-pkeyopt", f"ec_paramgen_curve:{curve}")
    public_file.write_text(openssl("pkey", "-pubout", text=private))
    return private


def cosign_accepts(file, sigs, public_key, bundle=-1):
    """Verify as the docs say to. Any request would go to a proxy, which must get none."""
    requests = []
    with (
        tempfile.TemporaryDirectory() as folder,
        serving(lambda request: requests.append(request) or Answer(403)) as proxy,
    ):
        Path(folder, "bundle.json").write_text(json.dumps(json.loads(sigs)[bundle]))
        root = {"mediaType": "application/vnd.dev.sigstore.trustedroot+json;version=0.1"}
        Path(folder, "root.json").write_text(json.dumps(root))
        command = [program("cosign"), "verify-blob-attestation", "--key", public_key, "--type", PUBLISH]
        command += ["--bundle", "bundle.json", "--trusted-root", "root.json", "--insecure-ignore-tlog", file]
        env = {"HOME": folder, "HTTP_PROXY": proxy, "HTTPS_PROXY": proxy}
        done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    assert requests == []
    assert (done.returncode == 0) == ("Verified OK" in done.stdout + done.stderr), done.stderr
    return done.returncode == 0


def valid_sbom(text):
    """Parse an SBOM that passes the strict validator, and whose references all lead somewhere."""
    error = JsonStrictValidator(SchemaVersion.V1_6).validate_str(text)
    assert error is None, error
    sbom = json.loads(text)
    refs = [each["bom-ref"] for each in (sbom["metadata"]["component"], *sbom["components"])]
    assert len(set(refs)) == len(refs)
    assert {ref for each in sbom["dependencies"] for ref in (each["ref"], *each["dependsOn"])} <= set(refs)
    return sbom


def in_role(sbom, role):
    """An SBOM's components of one role, by name."""
    mark = {"name": "recipes:role", "value": role}
    return {each["name"]: each for each in sbom["components"] if mark in each["properties"]}

"""The record that each package carries."""

import json

import pytest

from condabuild_tools.core.archive import PROVENANCE_JSON, read_info
from condabuild_tools.core.files import sha256_of
from condabuild_tools.core.provenance import read_provenance
from tests.support.small_channel import small_channel

USER = """
source: {path: ../../code}
build:
  script_env: [DEPLOY_TOKEN]
  script: echo {{ flavour }} {{ sdk }} > $PREFIX/user.txt
requirements:
  host: [base, python]
"""


def text_of(package):
    return read_info(package, PROVENANCE_JSON)[PROVENANCE_JSON].decode()


def test_a_package_names_its_inputs_and_nothing_of_the_machine(small, tmp_path):
    small.write("variants/cpu.yaml", "pins: {python: 3.12, flavour: plain, sdk: /opt/sdk, unused: a}\n")
    small.recipe("base", "build: {script: touch $PREFIX/base.txt}\nabout: {license: MIT}\n")
    recipe = small.recipe("user", USER)
    small.write("code/main.c", "")
    built = small.build("user", "--no-test", "--build-number", "3", env={"DEPLOY_TOKEN": "s3cr3t-value"})

    record = read_provenance(built.package("user"))
    assert (record.recipe, record.variant, record.relabel.build_number) == ("user", None, 3)
    assert record.pins["flavour"] == "plain" and "unused" not in record.pins
    assert record.files == {"meta.yaml": sha256_of(recipe)[:32]}
    assert record.variables == {"DEPLOY_TOKEN": ""}
    host = {each.name: each for each in record.packages("host")}
    assert (host["base"].hash, host["base"].license) == (sha256_of(built.package("base")), "MIT")
    python = host["python"]
    assert python.hash == sha256_of(small_channel() / python.subdir / python.filename)
    for private in (str(tmp_path), str(small_channel()), "/opt/sdk", "s3cr3t", "://"):
        assert private not in text_of(built.package("user"))


@pytest.mark.slow
def test_variants_that_share_a_package_record_the_same(pit):
    pit.write("variants/other.yaml", (pit.root / "variants/cpu.yaml").read_text() + "  unused: a\n")
    pit.recipe("shared")
    pit.recipe("apart", "build:\n  string: {{ variant_name }}_0\n")
    first, second = (pit.build("--variant", name, "--force") for name in ("cpu", "other"))
    records = [{**json.loads(text_of(each.package("shared"))), "solved": ""} for each in (first, second)]
    assert records[0] == records[1]
    assert read_provenance(second.package("apart")).variant == "other"


@pytest.mark.slow
def test_a_target_named_local_can_be_a_source_and_is_recorded_by_its_name(pit):
    pit.recipe("base", "build: {script: touch $PREFIX/base.txt}\n")
    pit.build("--publish", "local")
    pit.edit("channels.yaml", "sources: [conda-forge]", "sources: [local]")
    pit.recipe("user", "requirements: {host: [base]}\n")
    package = pit.build("user", "--no-deps").package("user")
    assert [each.channel for each in read_provenance(package).packages("host")] == ["local"]
    assert json.loads(read_info(package, "info/about.json")["info/about.json"])["channels"] == ["local"]

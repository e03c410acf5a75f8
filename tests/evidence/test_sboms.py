import hashlib
import json
import shutil
import zipfile
from pathlib import Path

import pytest

from condabuild_tools.evidence.package_sbom import package_sbom
from tests.channels.loopback import files_in, serving
from tests.channels.packages import write_package
from tests.channels.running import recipes
from tests.evidence.checkers import in_role, valid_sbom


@pytest.fixture
def web(tmp_path):
    with serving(files_in(tmp_path)) as url:
        yield url


def sbom_of(file):
    return valid_sbom(recipes(file.parent, "sbom", file.name).stdout)


def basis_of(sbom):
    [basis] = sbom["metadata"]["properties"]
    return basis["value"]


@pytest.mark.parametrize("suffix", [".conda", ".tar.bz2"])
def test_another_tools_package_gets_an_sbom_of_its_own_metadata(site, tmp_path, suffix):
    about = {"summary": "Dots", "home": "https://user:hunter22@example.org/a b"}
    index = {
        "depends": ["zlib >=1.3", "__glibc >=2.17"],
        "license": "BSD 3-Clause",
        "timestamp": 1767225600000,
    }
    package = site.package("lib", "1!2.0+x", suffix=suffix, about=about, **index)
    sbom = sbom_of(package)
    subject = sbom["metadata"]["component"]
    assert subject["purl"] == f"pkg:conda/lib@1%212.0%2Bx?build=0&subdir=linux-64&type={suffix[1:]}"
    assert subject["hashes"] == [
        {"alg": "SHA-256", "content": hashlib.sha256(package.read_bytes()).hexdigest()}
    ]
    assert subject["licenses"] == [{"license": {"name": "BSD 3-Clause"}}]
    assert subject["externalReferences"] == [{"type": "website", "url": "https://example.org/a%20b"}]
    assert (basis_of(sbom), sbom["metadata"]["timestamp"]) == ("metadata", "2026-01-01T00:00:00Z")
    assert [(each["name"], each["type"]) for each in sbom["components"]] == [
        ("zlib", "library"),
        ("__glibc", "platform"),
    ]
    assert not any("version" in each for each in sbom["components"])

    site.publish(package)
    renamed = shutil.copy(package, tmp_path / f"download{suffix}")
    published = (site.folder / "linux-64" / f"{package.name}.cdx.json").read_text()
    assert recipes(tmp_path, "sbom", renamed).stdout == published
    assert recipes(tmp_path, "sbom", renamed, "--json").json["sbom"] == sbom


@pytest.mark.parametrize(
    ("text", "stated"),
    [
        ("mit", [{"expression": "MIT"}]),
        ("GPL-3.0-only WITH GCC-exception-3.1", [{"expression": "GPL-3.0-only WITH GCC-exception-3.1"}]),
        ("LicenseRef-Intel AND (MIT or Zlib)", [{"expression": "LicenseRef-Intel AND (MIT OR Zlib)"}]),
        ("BSD", [{"license": {"name": "BSD"}}]),
        ("GPL >=2\nor later", [{"license": {"name": "GPL >=2 or later"}}]),
        ("", None),
        (None, None),
    ],
)
def test_a_licence_is_called_spdx_only_if_it_is(text, stated):
    index = {"name": "lib", "version": "1", "build": "0", "license": text}
    sbom = valid_sbom(package_sbom("lib-1-0.conda", index, {}, None).to_json())
    assert sbom["metadata"]["component"].get("licenses") == stated


def test_odd_metadata_still_gives_a_valid_sbom():
    urls = [
        "example.org",
        "http://",
        "http://[::1",
        "http://a:b/",
        "https://é.org/é|%zz#a#b",
        "git@host:a/b.git",
    ]
    urls += ["http://a b/", "http://host/[x]?{y}", "a_b://host", "http://%zz/", "http://[::1]:80/"]
    for value in [*urls, 3, -1, 1 << 70, True, ["MIT"], {}, "\ud800", "(" * 5000, "x" * 100_000, "\0"]:
        texts = [value, value] if isinstance(value, str) else []
        index = {"name": "lib", "version": "1", "build": "0", "depends": texts, "constrains": texts}
        about = dict.fromkeys(["summary", "home", "dev_url", "doc_url", "license"], value)
        valid_sbom(package_sbom("lib-1-0.conda", index | {"timestamp": value}, about, None).to_json())


@pytest.mark.parametrize("kind", ["recipe", pytest.param("recipe_yaml", marks=pytest.mark.slow)])
def test_a_build_record_tells_run_host_and_build_packages_apart(pit, tmp_path, web, kind):
    channel = pit.root / "upstream"
    packages = {
        "shared": write_package(
            channel, "shared", "2.1", license="Zlib", run_exports={"weak": ["shared >=2"]}
        ),
        "headers": write_package(channel, "headers", license="Boost licence"),
        "tool": write_package(channel, "tool", license="GPL-3.0-or-later"),
    }
    target = {"type": "directory", "path": "upstream"}
    pit.write("channels.yaml", json.dumps({"sources": ["./upstream"], "targets": {"up": target}}))
    pit.run("channel", "index", "up")
    source = shutil.make_archive(tmp_path / "lib-1.0", "gztar", pit.root / "variants")
    url = f"{web}/lib-1.0.tar.gz"
    source_hash = hashlib.sha256(Path(source).read_bytes()).hexdigest()
    text = f"""
        source: {{url: "{url}", sha256: {source_hash}}}
        build: {{script: touch $PREFIX/file}}
        requirements: {{build: [tool], host: [shared, headers]}}
        about: {{license: MIT}}
    """
    getattr(pit, kind)("lib", text)
    sbom = sbom_of(pit.build().package("lib"))

    assert basis_of(sbom) == "build record"
    assert sbom["metadata"]["component"]["licenses"] == [{"expression": "MIT"}]
    assert in_role(sbom, "run").keys() == {"shared"}
    used = in_role(sbom, "host") | in_role(sbom, "build")
    assert {name: (each["scope"], each["licenses"]) for name, each in used.items()} == {
        "shared": ("required", [{"expression": "Zlib"}]),
        "headers": ("optional", [{"license": {"name": "Boost licence"}}]),
        "tool": ("excluded", [{"expression": "GPL-3.0-or-later"}]),
    }
    for name, file in packages.items():
        assert used[name]["hashes"][0]["content"] == hashlib.sha256(file.read_bytes()).hexdigest()
    [archive] = in_role(sbom, "source").values()
    assert archive["externalReferences"] == [{"type": "source-distribution", "url": url}]
    assert archive["hashes"] == [{"alg": "SHA-256", "content": source_hash}]
    assert str(tmp_path) not in json.dumps(sbom)


def test_another_tools_wheel_lists_its_requirements_and_the_libraries_that_it_embeds(tmp_path):
    with zipfile.ZipFile(wheel := tmp_path / "Dot_Py-1.0-py3-none-any.whl", "w") as archive:
        archive.writestr("dot_py.libs/libz-0123abcd.so.1", "")
        archive.writestr(
            "Dot_Py-1.0.dist-info/METADATA",
            "Name: Dot_Py\nVersion: 1.0\nSummary: Dôts\nLicense: Copyright\n  and so on\n"
            "Classifier: License :: OSI Approved :: BSD License\n"
            "Requires-Dist: NumPy>=2\nRequires-Dist: pytest; extra == 'test'\n",
        )
    sbom = sbom_of(wheel)
    subject = sbom["metadata"]["component"]
    assert (subject["purl"], subject["description"]) == ("pkg:pypi/dot-py@1.0", "Dôts")
    assert (subject["licenses"], basis_of(sbom)) == ([{"license": {"name": "BSD License"}}], "metadata")
    assert {name: each["scope"] for name, each in in_role(sbom, "run").items()} == {
        "numpy": "required",
        "pytest": "optional",
    }
    assert in_role(sbom, "embedded").keys() == {"dot_py.libs/libz-0123abcd.so.1"}


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("a.conda", "corrupt conda package"),
        ("a.whl", "corrupt wheel"),
        ("a.txt", "is not a package or a wheel"),
    ],
)
def test_a_file_that_is_no_package_gets_an_error_and_no_sbom(tmp_path, name, cause):
    (tmp_path / name).write_text("text")
    refused = recipes(tmp_path, "sbom", name, status=None)
    assert refused.status and cause in refused.stderr and refused.stdout == ""


def test_verify_notices_another_files_sbom(site):
    site.publish(site.package("a"), site.package("b"))
    folder = site.folder / "linux-64"
    (folder / "a-1.0-0.conda.cdx.json").replace(folder / "b-1.0-0.conda.cdx.json")
    problems = site.run("channel", "verify", "t", "--json", status=1).json["problems"]
    assert [each.split()[0] for each in problems] == ["linux-64/b-1.0-0.conda.cdx.json"]

"""Tiny packages that carry tests, and sets of them."""

import hashlib
import json

from condabuild_tools.channels.package_file import verify_package
from condabuild_tools.channels.release_record import ReleaseJob
from condabuild_tools.core.events import silent
from condabuild_tools.release.dry_run_channel import users_services
from condabuild_tools.release.publish_set import publish_set
from condabuild_tools.workspace.workspace import Workspace
from tests.channels.packages import write_archive


def with_tests(folder, name, version="1.0", build="0", *, text="", test="", requires=(), secrets=(), **index):
    """It installs `text` as share/NAME.txt, and has the script `test` where conda-build puts one.

    Its recipe asks for the variables `secrets`.
    """
    content, path = text.encode(), f"share/{name}.txt"
    index = {"name": name, "version": version, "build": build, "build_number": 0, "depends": [], **index}
    index.setdefault("subdir", "linux-64")
    entry = {"_path": path, "path_type": "hardlink", "size_in_bytes": len(content)}
    entry["sha256"] = hashlib.sha256(content).hexdigest()
    info = {
        "info/index.json": json.dumps(index),
        "info/paths.json": json.dumps({"paths": [entry], "paths_version": 1}),
        "info/about.json": "{}",
        "info/files": f"{path}\n",
    }
    if test:
        info["info/test/run_test.sh"] = test
        info["info/test/test_time_dependencies.json"] = json.dumps(list(requires))
    if secrets:
        recipe = {"package": {"name": name, "version": version}, "build": {"script_env": list(secrets)}}
        info["info/recipe/meta.yaml"] = "".join(
            f"{key}: {json.dumps(value)}\n" for key, value in recipe.items()
        )
    file = folder / index["subdir"] / f"{name}-{version}-{build}.conda"
    return write_archive(file, {key: value.encode() for key, value in info.items()}, {path: content})


def job_of(file, variant="cpu", **fields):
    """Returns a job that built the file, and its upload."""
    upload = verify_package(file)
    name, subdir = upload.record["name"], upload.record["subdir"]
    identity = {"id": f"{name}/{variant}/{subdir}", "recipe": name, "variant": variant, "platform": subdir}
    return ReleaseJob(**identity, status="built", tested=True, files=[upload.key], **fields), upload


def add_source(site, *files):
    """Publish the files to a channel that is the site's only source."""
    site.settings["sources"] = ["upstream"]
    site.configure({"upstream": {"type": "directory", "path": "upstream"}})
    site.run("publish", *files, "--to", "upstream")


def publish(site, built):
    with users_services(Workspace.find(site.root), "t", silent) as services:
        release = publish_set(services, site.channel, built, dry_run=False).release
    assert release.state == "live", release.problems

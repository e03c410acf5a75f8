"""Channels that are only records and an inventory, for pages that would take too long to publish."""

import hashlib
import json
from datetime import date, timedelta
from itertools import product

from condabuild_tools.channels.channel import PublishedFile
from condabuild_tools.channels.index.page import update_page
from condabuild_tools.channels.index.wheel_index import STATE_KEY
from condabuild_tools.channels.release_record import Install, Release, ReleaseFile, ReleaseJob
from condabuild_tools.channels.stores.directory import DirectoryStore

URL = "https://packages.example.org/nightly"
PYTHONS = ("3.9", "3.10", "3.11", "3.12", "3.13")
PLATFORMS = ("linux-64", "linux-aarch64", "osx-arm64", "win-64")
VARIANTS = ("cpu", "cu113", "cu116", "cu117", "cu118", "cu121", "cu124", "cu126", "cu128", "cu130")
PACKAGES = ("pytorch", "torchaudio", "torchvision")


def day(number):
    return f"{date(2026, 1, 1) + timedelta(number):%Y%m%d}"


def release_of(release_id, version, cells, *, packages=("core",), wheels=False, size=None, **fields):
    """`cells` are the variant, platform and Python of each install. Only Linux gets `wheels`."""
    jobs, files, installs = [], [], []
    for variant, platform, python in cells:
        tag, keys = python.replace(".", ""), []
        place = {"variant": variant, "platform": platform, "python": python}
        for name in packages:
            build = f"py{tag}_{variant}_0"
            facts = {"sha256": "0" * 64, "size": size(name, variant) if size else 1000}
            key = f"{platform}/{name}-{version}-{build}.conda"
            own = [ReleaseFile(key=key, name=name, version=version, build=build, **facts)]
            if wheels and platform.startswith("linux"):
                filename = f"{name}-{version}+{variant}-cp{tag}-cp{tag}-many{platform.replace('-', '_')}.whl"
                own.append(ReleaseFile(key=f"wheels/{variant}/{name}/{filename}", kind="wheel", **facts))
            commit = hashlib.sha1(f"{name} {version}".encode()).hexdigest()
            jobs.append(
                ReleaseJob(
                    id=f"{name}/{variant}/{platform}/py{python}",
                    recipe=name,
                    status="published",
                    tests=[{"package": key.partition("/")[2], "name": "imports", "outcome": "passed"}],
                    sources=[{"git": f"https://github.com/example/{name}.git", "commit": commit}],
                    files=[file.key for file in own],
                    **place,
                )
            )
            files += own
            keys.append(key)
        cuda = f"{variant[2:-1]}.{variant[-1]}" if variant.startswith("cu") else None
        installs.append(
            Install(
                packages=list(packages),
                selectors=[f"cuda-version {cuda}.*" if cuda else "cpuonly"],
                told_by="requirements",
                virtual_packages={"__cuda": cuda} if cuda else {},
                expects=keys,
                takes=keys,
                **place,
            )
        )
    whole = {"created": "2026-01-01T00:00:00+00:00", "state": "live", "channels": ["conda-forge"]}
    return Release(id=release_id, jobs=jobs, files=files, installs=installs, **(whole | fields))


def pytorch_matrix(nights=60):
    cells = list(product(VARIANTS, PLATFORMS, PYTHONS))
    return [
        release_of(day(n), f"2.1.0.dev{day(n)}", cells, packages=PACKAGES, wheels=True) for n in range(nights)
    ]


def write_page(folder, releases, *, yanks=None, requires=None, url=URL, name="nightly"):
    """Write the records and their page, and return its text. `requires` is by wheel project."""
    store, yanks, inventory, wheels = DirectoryStore(folder), yanks or {}, {}, {}
    for release in releases:
        store.write_texts(release.document())
        for file in release.files:
            if file.kind == "conda":
                is_visible = release.state == "live" and file.key not in yanks
                inventory[file.key] = PublishedFile(file.record, is_visible, yanks.get(file.key))
            else:
                needs = (requires or {}).get(file.key.split("/")[2], [])
                wheels[file.key] = {"requires": needs, "requires_python": "", "sha256": "", "file": [0, 0]}
    store.write_texts({STATE_KEY: json.dumps({"format": 1, "files": wheels})})
    warnings = []
    update_page(store, name, url, inventory, warnings.append)
    assert not warnings
    return (folder / "index.html").read_text()

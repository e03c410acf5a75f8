"""Feedstocks of our own making, and a channel of packages that name them."""

import json

from condabuild_tools.core.files import sha256_of
from tests.channels.packages import write_archive
from tests.support.git_server import Repository


def meta_yaml(name, version="1.0", run=(), host=()):
    sections = {"host": host, "run": run}
    lines = [
        f"  {key}:\n" + "".join(f"    - {spec}\n" for spec in specs)
        for key, specs in sections.items()
        if specs
    ]
    requirements = "requirements:\n" + "".join(lines) + "\n" if lines else ""
    return (
        f'package:\n  name: {name}\n  version: "{version}"\n\nbuild:\n  number: 0\n  noarch: generic\n\n'
        f"{requirements}about:\n  license: Zlib\n  summary: As upstream has it\n"
    )


def feedstock(place, name, files=(), **recipe):
    repository = Repository(place / f"{name}-feedstock")
    repository.commit({"recipe/meta.yaml": meta_yaml(name, **recipe), **dict(files)})
    return repository


class Channel:
    def __init__(self, folder):
        self.folder = folder
        self._records = {"noarch": {}}
        self._index()

    def add(self, name, version="1.0", *, subdir="noarch", build="0", run=(), built_from=None, recipe=None):
        """The package holds its recipe, and names the repository `built_from` at its present commit."""
        index = {"name": name, "version": version, "build": build, "build_number": 0, "subdir": subdir}
        index["depends"] = list(run)
        extra = {}
        if built_from:
            extra = {"remote_url": built_from.path.as_uri(), "sha": built_from.git("rev-parse", "HEAD")}
        info = {
            "info/index.json": json.dumps(index),
            "info/about.json": json.dumps({"extra": extra}),
            "info/recipe/meta.yaml": "# As rendered",
            "info/recipe/meta.yaml.template": recipe or meta_yaml(name, version, run),
        }
        file = self.folder / subdir / f"{name}-{version}-{build}.conda"
        write_archive(file, {path: text.encode() for path, text in info.items()}, {})
        self._records.setdefault(subdir, {})[file.name] = index | {"sha256": sha256_of(file)}
        self._index()
        return file

    def _index(self):
        for subdir, records in self._records.items():
            (self.folder / subdir).mkdir(parents=True, exist_ok=True)
            (self.folder / subdir / "repodata.json").write_text(json.dumps({"packages.conda": records}))

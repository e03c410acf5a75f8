"""Keep what a release writes and prints, so that the tests hold every later one to it.

python -m tests.compatibility.record COMMIT
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.compatibility import interface
from tests.support.workspaces import REPOSITORY, Sandpit

RELEASES = Path(__file__).with_name("releases")
# A folder. Packages record their sources as URLs, and would put a plain name under a real host.
VENDOR = "https://example.org/vendor"
ABOUT = "about: {home: 'https://example.org', license: MIT, summary: An example}\n"


def new_workspace(folder, **variables):
    """`user` needs `base`, which needs `data` from a source channel."""
    pit = Sandpit.under(folder)
    pit.env |= variables
    pit.write(
        "channels.yaml",
        f"""
        sources: [{VENDOR}]
        ci:
          install: git+https://example.org/recipes.git@v1
        targets:
          nightly: {{type: directory, path: channel/nightly, public_url: "https://example.org/nightly"}}
          stable: {{type: directory, path: channel/stable, public_url: "https://example.org/stable"}}
          scratch: {{type: directory, path: channel/scratch}}
          {VENDOR}: {{type: directory, path: channel/vendor, public_url: "{VENDOR}"}}
        """,
    )
    # Packages record their pins, and conda-build's default for this one is a real address.
    pit.write("variants/_base.yaml", "pins: {cran_mirror: none}\nconstraints: [data 1.0]\n")
    pit.write("variants/cpu.yaml", "extends: _base\nenv: {GREETING: hello}\n")
    pit.run("channel", "index", VENDOR)
    data = pit.recipe("data", "build: {noarch: generic, script: touch $PREFIX/data.txt}\n" + ABOUT)
    pit.run("build", "--publish", VENDOR)
    shutil.rmtree(data.parent)
    pit.write(
        "recipes/releases.yaml", "families:\n  base:\n    '1': {versions: {base: '1.0'}, variants: [cpu]}\n"
    )
    pit.recipe(
        "base",
        "build: {noarch: generic, string: any, script: echo $GREETING > $PREFIX/base.txt}\n"
        "requirements: {host: [data], run: [data]}\n"
        "test: {commands: [grep hello $PREFIX/base.txt]}\n" + ABOUT,
        version="{{ base_version }}",
    )
    pit.recipe(
        "user",
        "build: {script: cp $PREFIX/base.txt $PREFIX/user.txt}\n"
        "requirements: {host: [base], run: [base]}\n"
        "test: {commands: [grep hello $PREFIX/user.txt]}\n" + ABOUT,
    )
    pit.recipe("broken", "build: {script: exit 1}\nextra:\n  recipes: {explicit: true}\n")
    return pit


def record_interface(pit, folder):
    variables = os.environ | pit.env
    lines = json.loads(subprocess.check_output([sys.executable, interface.__file__], env=variables))
    (folder / "command-line.txt").write_text("".join(f"{line}\n" for line in lines))
    (folder / "json-keys.json").write_text(json.dumps(interface.json_keys(pit), indent=1) + "\n")


def record_workspace(pit, folder):
    """With locks, two nightlies, the first of them promoted, and a runner's packages for a third."""
    pit.run("lock")
    for date in ("20260101", "20260102"):
        pit.run("nightly", "--to=nightly", f"--date={date}")
    pit.run("channel", "promote", "nightly", "--to=stable", "--release=20260101")
    pit.run("build", "--date=20260103", "--output-folder=out")
    shutil.rmtree(pit.root / ".recipes")
    shutil.copytree(pit.root, folder / "workspace")


def main(commit):
    folder = RELEASES / commit
    folder.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as scratch:
        code = subprocess.check_output(["git", "archive", commit, "condabuild_tools"], cwd=REPOSITORY)
        subprocess.run(["tar", "-x", "-C", scratch], input=code, check=True)
        for record in (record_interface, record_workspace):
            pit = new_workspace(Path(scratch, record.__name__), PYTHONPATH=scratch)
            record(pit, folder)


if __name__ == "__main__":
    main(*sys.argv[1:])

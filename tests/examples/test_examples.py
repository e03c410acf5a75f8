"""Each `recipes` example in the docs and in --help is run by a scenario, or not_run.yaml says why not.

A scenario is a bash script in scenarios/ that can use the functions of prelude.sh. A line that begins with
`$ ` is an example, exactly as it is shown to users. The other lines prepare for it, or check what it did.
"""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import click
import pytest
from ruamel.yaml import YAML

from tests.authoring.conftest import index  # noqa: F401
from tests.channels.real_servers import AWS_ENVIRONMENT
from tests.examples.extracting import Example, all_examples, in_markdown
from tests.support.small_channel import small_channel
from tests.support.workspaces import REPOSITORY

HERE = Path(__file__).parent
SCENARIOS = sorted(HERE.glob("scenarios/*.txt"))
PYPROJECT = """
[build-system]
requires = ["setuptools"]
build-backend = "setuptools.build_meta"
[project]
name = "{name}"
version = "{version}"
description = "A project of the test's own, under the name that an example uses"
requires-python = ">=3.9"
license = {{text = "MIT"}}
urls = {{Homepage = "https://example.org"}}
"""
RELEASES = {"humanize": ["4.9.0", "4.10.0", "4.11.0"], "iniconfig": ["2.0.0", "2.1.0"]}


def test_each_example_parses_and_is_run_or_has_a_reason_not_to_be():
    lines = [line for scenario in SCENARIOS for line in scenario.read_text().splitlines()]
    run = {line.removeprefix("$ ") for line in lines if line.startswith("$ ")}
    listed = {text for texts in YAML(typ="safe").load(HERE / "not_run.yaml").values() for text in texts}
    examples = list(all_examples())
    faults = []
    for example in examples:
        try:
            if example.parse() and example.text not in run | listed:
                faults.append(f"{example.place}: neither in a scenario nor in not_run.yaml: {example.text}")
        except click.UsageError as error:
            faults.append(f"{example.place}: {error.format_message()}: {example.text}")
    faults += [f"no longer shown anywhere: {text}" for text in (run | listed) - {e.text for e in examples}]
    faults += [f"both run and in not_run.yaml: {text}" for text in run & listed]
    assert not faults, "\n".join(dict.fromkeys(faults))


def test_examples_are_found_in_blocks_and_in_sentences():
    page = (
        "Run `recipes lock\n--update` in `recipes/`.\n\n"
        "  ```console\n  you$  A=1 recipes build \\\n    --locked  # why\n  recipes (a process)\n  ```\n"
    )
    found = [example.text for example in in_markdown(page, "page")]
    assert found == ["A=1 recipes build --locked", "recipes lock --update"]


@pytest.mark.parametrize(
    "text",
    [
        "recipes biuld",
        "recipes channel prune TARGET [--kept N]",
        "recipes init a && recipes doctor surplus",
        "recipes ci plan --for never --output-folder plan",
        "recipes fetch pytorch",
    ],
)
def test_a_wrong_example_does_not_parse(text):
    with pytest.raises(click.UsageError):
        Example(text, "page").parse()


@pytest.fixture(scope="module")
def ec2_endpoint():
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    server.stop()


def as_bash(line):
    if not line.startswith("$ "):
        return line
    return f'echo {shlex.quote(line)}; {{ {line[2:]}; }} >"$SAID" 2>&1 || {{ cat "$SAID"; exit 1; }}'


@pytest.mark.slow
@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda file: file.stem)
def test_the_examples_run_as_written(scenario, pit, index, ec2_endpoint, tmp_path):  # noqa: F811
    for name, versions in RELEASES.items():
        for version in versions:
            files = {"pyproject.toml": PYPROJECT.format(name=name, version=version), f"{name}.py": ""}
            index.add(name, index.archive(f"{name}-{version}", {**files, "LICENSE": "MIT"}))
    for folder in ("bin", "home"):
        (tmp_path / folder).mkdir()
    program = tmp_path / "bin" / "recipes"
    python = f"PYTHONPATH={shlex.quote(str(REPOSITORY))} exec {shlex.quote(sys.executable)}"
    program.write_text(f'#!/bin/sh\n{python} -m condabuild_tools "$@"\n')
    program.chmod(0o755)
    script = tmp_path / "scenario.sh"
    script.write_text("\n".join(map(as_bash, scenario.read_text().splitlines())))
    variables = {
        **os.environ,
        **AWS_ENVIRONMENT,
        "AWS_ENDPOINT_URL": ec2_endpoint,
        "PATH": f"{program.parent}{os.pathsep}{os.environ['PATH']}",
        "RECIPES_CACHE_DIR": str(pit.cache),
        "REPOSITORY": str(REPOSITORY),
        "SMALL_CHANNEL": str(small_channel()),
        "OWN_INDEX": pit.env["PIP_INDEX_URL"],
        "OWN_INDEX_FOLDER": str(index.folder),
        "SAID": str(tmp_path / "said.txt"),
    }
    for name in ("PYTHONDONTWRITEBYTECODE", "PYTHONPATH", "GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY"):
        variables.pop(name, None)

    done = subprocess.run(
        ["bash", "-c", '. "$1"; . "$2"', "bash", HERE / "prelude.sh", script],
        cwd=tmp_path / "home",
        env=variables,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )

    assert done.returncode == 0, done.stdout[-6000:]

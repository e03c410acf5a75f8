"""A copy of the shipped workspace, and the command line run in it."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

PROJECT = Path(__file__).parents[2]


class ShippedWorkspace:
    def __init__(self, root):
        self.root = root
        for folder in ("recipes", "variants"):
            shutil.copytree(PROJECT / folder, root / folder, dirs_exist_ok=True)
        shutil.copy(PROJECT / "channels.yaml", root)

    def run(self, *arguments, env=None, stderr=subprocess.PIPE):
        command = [sys.executable, "-m", "condabuild_tools", "-C", self.root, *arguments]
        environment = os.environ | {name: str(value) for name, value in (env or {}).items()}
        return subprocess.run(command, env=environment, stdout=subprocess.PIPE, stderr=stderr, text=True)

    def jobs(self, *arguments, **options):
        """The jobs of a command that must succeed."""
        result = self.run(*arguments, "--json", **options)
        assert result.returncode == 0, result.stderr or result.stdout
        return json.loads(result.stdout)["jobs"]


def only(jobs, recipe):
    [job] = [job for job in jobs if job["recipe"] == recipe]
    return job


def versions(job, environment):
    return {package["name"]: package["version"] for package in job["environments"][environment]}

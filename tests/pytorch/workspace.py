"""A copy of the shipped workspace."""

import shutil

from tests.support.programs import CACHE
from tests.support.workspaces import REPOSITORY, Sandpit


def shipped_workspace(root):
    """It uses the user's own cache, for the sake of the compiler cache in it."""
    for folder in ("recipes", "variants"):
        shutil.copytree(REPOSITORY / folder, root / folder, dirs_exist_ok=True)
    shutil.copy(REPOSITORY / "channels.yaml", root)
    return Sandpit(root, CACHE.root)


def only(outcome, recipe):
    [job] = [job for job in outcome.jobs.values() if job["recipe"] == recipe]
    return job


def versions(job, environment):
    return {package["name"]: package["version"] for package in job["environments"][environment]}

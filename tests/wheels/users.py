"""pip as a user runs it, with nothing but our index."""

import os
import subprocess
import sys


def pip(*words, python=None, status=0):
    variables = {name: value for name, value in os.environ.items() if not name.startswith("PIP_")}
    command = [sys.executable, "-m", "pip", "--disable-pip-version-check", "--no-cache-dir"]
    command += ["--python", python] if python else []
    done = subprocess.run(
        [*command, *words], env={**variables, "PIP_CONFIG_FILE": os.devnull}, capture_output=True, text=True
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def venv_with(project, index_url, folder):
    """The Python of a new venv into which pip has installed the project."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    python = folder / "bin" / "python"
    pip("install", "--index-url", index_url, project, python=python)
    return python


def printed_by(python, code):
    return subprocess.run(
        [python, "-I", "-c", code], env={}, check=True, capture_output=True, text=True
    ).stdout

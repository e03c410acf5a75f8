"""A stand-in for GitHub: runs a workflow's `recipes` steps, each job in its own clone and cache."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from ruamel.yaml import YAML

from tests.support.workspaces import private_cache

_EXPRESSION = re.compile(r"\$\{\{(.*?)\}\}")
_TOKEN = re.compile(r"'[^']*'|&&|\|\||!=|==|!|[A-Za-z_][\w.-]*(?![\w.-]*\()")
_OPERATORS = {"&&": " and ", "||": " or ", "!": " not "}


def evaluate(expression, context):
    def translate(match):
        word = match[0]
        return f"lookup({word!r})" if word[0].isalpha() else _OPERATORS.get(word, word)

    def lookup(path):
        value = context
        for key in path.split("."):
            value = value.get(key, "") if value else ""
        return value

    names = {"lookup": lookup, "fromJSON": json.loads, "cancelled": lambda: False}
    return eval(_TOKEN.sub(translate, expression).strip(), names)


def filled(value, context):
    if isinstance(value, dict):
        return {key: filled(each, context) for key, each in value.items()}
    if not isinstance(value, str):
        return value
    if len(found := _EXPRESSION.findall(value)) == 1 and _EXPRESSION.fullmatch(value):
        return evaluate(found[0], context)
    return _EXPRESSION.sub(lambda match: str(evaluate(match[1], context)), value)


def is_due(part, context, *, all_is_well):
    condition = part.get("if", "'always'").removeprefix("${{").removesuffix("}}")
    return (all_is_well or "cancelled()" in condition) and evaluate(condition, context)


def git(folder, *words):
    identity = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
    done = subprocess.run(["git", *identity, *words], cwd=folder, check=True, capture_output=True, text=True)
    return done.stdout.strip()


def commit(folder):
    git(folder, "init", "-q")
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "change")
    return git(folder, "rev-parse", "HEAD")


@dataclass
class Ran:
    name: str
    runner: list
    passed: bool = True
    log: str = ""
    variables: set = field(default_factory=set)


@dataclass
class Replay:
    repository: Path
    folder: Path
    github: dict = field(default_factory=dict)
    secrets: dict = field(default_factory=dict)
    #: Called with each job's name before it starts; True makes its runner vanish.
    meddle: object = lambda name: False
    ran: list = field(default_factory=list)

    @property
    def log(self):
        return "\n".join(f"=== {each.name}\n{each.log[-1500:]}" for each in self.ran)

    def workflow(self, path, inputs=None, title=""):
        """Returns its result and outputs. Its jobs stand in the file after those that they need."""
        document, done = YAML(typ="safe").load(self.repository / path), {}
        call = (document["on"].get("workflow_call") or {}) if inputs is not None else {}
        given = {name: each.get("default") for name, each in call.get("inputs", {}).items()} | (inputs or {})
        for name, job in document["jobs"].items():
            needs = job.get("needs", [])
            needs = {each: done[each] for each in ([needs] if isinstance(needs, str) else needs)}
            context = {"github": self.github, "inputs": given, "needs": needs}
            # A called workflow gets no secret unless it is passed one, and ours pass none.
            context["secrets"] = self.secrets if inputs is None else {}
            if not is_due(job, context, all_is_well=all(n["result"] == "success" for n in needs.values())):
                done[name] = {"result": "skipped"}
            elif "uses" in job:
                done[name] = self.workflow(job["uses"], filled(job["with"], context), name)
            else:
                rows = filled(job["strategy"], context)["matrix"]["include"] if "strategy" in job else [{}]
                label = (lambda row: f"{title} {row['job']}") if "strategy" in job else lambda _, n=name: n
                ends = [self._job(label(row), job, {**context, "matrix": row}) for row in rows]
                done[name] = {**ends[0], "result": _result(ends)}
        outputs = {
            name: filled(each["value"], {"jobs": done}) for name, each in call.get("outputs", {}).items()
        }
        return {"result": _result(done.values()), "outputs": outputs}

    def _job(self, name, job, context):
        ran = Ran(name, filled(job["runs-on"], context))
        self.ran.append(ran)
        machine = self.folder / f"runner-{len(self.ran)}"
        work, context["steps"] = machine / "work", {}
        ran.passed = not self.meddle(name)
        for step in job["steps"] if ran.passed else ():
            if not is_due(step, context, all_is_well=ran.passed):
                continue
            if "run" in step and not step["run"].startswith("recipes "):
                continue
            if "run" in step:
                outputs = self._run(step["run"], filled(step.get("env", {}), context), work, ran)
                context["steps"][step.get("id")] = {"outputs": outputs}
            else:
                self._action(step["uses"].partition("@")[0], filled(step.get("with", {}), context), work)
        shutil.rmtree(machine, ignore_errors=True)
        outputs = filled(job.get("outputs", {}), context)
        return {"result": "success" if ran.passed else "failure", "outputs": outputs}

    def _run(self, script, variables, work, ran):
        output = work.parent / "output"
        output.write_text("")
        env = {**os.environ, **variables, "GITHUB_OUTPUT": str(output)}
        env["RECIPES_CACHE_DIR"] = str(private_cache(work.parent / "cache"))
        installed = f'recipes() {{ {shlex.quote(sys.executable)} -m condabuild_tools "$@"; }}\n'
        done = subprocess.run(
            ["bash", "-ec", installed + script], cwd=work, env=env, capture_output=True, text=True
        )
        ran.passed &= done.returncode == 0
        ran.log += done.stdout + done.stderr
        ran.variables |= variables.keys()
        return dict(line.split("=", 1) for line in output.read_text().splitlines())

    def _action(self, action, settings, work):
        artifacts = self.folder / "artifacts"
        if action == "actions/checkout":
            depth = [] if settings.get("fetch-depth") == 0 else ["--depth=1"]
            git(self.repository, "clone", "-q", *depth, self.repository.as_uri(), work)
        elif action == "actions/upload-artifact" and (work / settings["path"]).exists():
            shutil.copytree(work / settings["path"], artifacts / settings["name"])
        elif action == "actions/download-artifact":
            patterns = settings["pattern"].strip("{}").split(",")
            found = [each for each in artifacts.glob("*") if any(fnmatchcase(each.name, p) for p in patterns)]
            for each in found:
                shutil.copytree(each, work / settings["path"] / (each.name if len(found) > 1 else ""))


def _result(ends):
    return "failure" if any(end["result"] == "failure" for end in ends) else "success"

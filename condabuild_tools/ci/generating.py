"""The workflow files of a workspace. They name no job: each run asks `recipes ci plan`."""

import json
import re
import shlex
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import jinja2

from condabuild_tools.ci.matrix import Waves
from condabuild_tools.core.errors import InputError
from condabuild_tools.core.events import Notice, Report
from condabuild_tools.core.files import read_text
from condabuild_tools.workspace.channels_file import DirectoryTarget, HostedTarget, S3Target, Target
from condabuild_tools.workspace.workspace import CHANNELS_FILE, Workspace

HEADER = "# Written by `recipes ci generate`. Change `ci:` in channels.yaml or a variant, and run it again.\n"
_DISTRIBUTION = "condabuild-tools"

# By commit, since a tag can be moved.
_ACTIONS = {
    "checkout": "actions/checkout@08c6903cd8c0fde910a37f88322edcfb5dd907a8 # v5.0.0",
    "python": "actions/setup-python@e797f83bcb11b83ae66e0230d6156d7c80228e7c # v6.0.0",
    "cache": "actions/cache@9255dc7a253b0ccc959486e2bca901246202afeb # v5.0.1",
    "upload": "actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f # v6.0.0",
    "download": "actions/download-artifact@37930b1c2abaa49bbe596cd826c3c89aef350131 # v7.0.0",
}


@dataclass(frozen=True)
class _Gate:
    """A workflow's last job."""

    target: str
    is_dry_run: bool
    #: By variable, the expression that fills it.
    env: Mapping[str, str]
    #: Whether it signs as the workflow's own identity.
    is_keyless: bool = False


def workflow_files(workspace: Workspace, waves: Waves, report: Report) -> dict[Path, str]:
    settings = workspace.channels.ci
    _check_place(workspace)
    _warn_of_private_sources(workspace, report)
    labels = [label for wave in (*waves.build, *waves.test) for entry in wave for label in entry["runner"]]
    dry_run = _dry_run_gate(workspace)
    common = {
        "settings": settings,
        "actions": _ACTIONS,
        "requirement": _requirement(workspace),
        "builds": [f"build-{n + 1}" for n in range(max(len(waves.build), settings.waves))],
        "tests": [f"test-{n + 1}" for n in range(max(len(waves.test), 1))],
        "is_self_hosted": "self-hosted" in labels,
    }
    nightly = _gate(workspace, "nightly_target", "nightly", report) or dry_run
    candidate = _gate(workspace, "candidate_target", "test", report) or dry_run
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        undefined=jinja2.StrictUndefined,
        variable_start_string="<<",
        variable_end_string=">>",
        line_statement_prefix="%",
        keep_trailing_newline=True,
    )
    templates.filters |= {"text": _as_yaml, "command": _as_command}
    files = {
        "actions/recipes/action.yml": ("action", "", None),
        "workflows/recipes-pull-request.yml": ("pull-request", "pull-request", dry_run),
        "workflows/recipes-nightly.yml": ("publishing", "nightly", nightly),
        "workflows/recipes-release.yml": ("publishing", "release", candidate),
        "workflows/recipes-matrix.yml": ("matrix", "", None),
        "workflows/recipes-wave.yml": ("wave", "", None),
    }
    return {
        workspace.root / ".github" / name: HEADER
        + templates.get_template(f"{template}.yml.j2").render(common, purpose=purpose, gate=gate)
        for name, (template, purpose, gate) in files.items()
    }


def _warn_of_private_sources(workspace: Workspace, report: Report) -> None:
    """Build jobs run recipes' scripts, so they are given no secret, not even one that a source needs."""
    channels = workspace.channels
    for source in channels.sources:
        target = channels.targets.get(source.url)
        if source.token_env:
            text = f"the workflows do not pass ${source.token_env}: the runners must have it"
        elif isinstance(target, S3Target) or channels.mirrors.get(source.url, source.url).startswith("s3://"):
            text = (
                f"build jobs get no AWS credentials for the source `{source.url}`: "
                "its bucket must be public, or the runners must have their own"
            )
            if not (isinstance(target, S3Target) and (target.region or target.endpoint_url)):
                text += ". They get no region either: name an `s3` target that has a `region` as the source"
        elif isinstance(target, HostedTarget):
            text = (
                f"build jobs do not get ${target.token_env} for the source `{source.url}`: "
                "it must be public, or the runners must have it"
            )
            if not target.url:
                text += (
                    f". Nor do they get ${target.server_variable}: if you set that, give the target a `url`"
                )
        else:
            continue
        report(Notice(text, warning=True))


def stale_files(files: Mapping[Path, str]) -> list[Path]:
    found = {path: read_text(path) if path.exists() else None for path in files}
    for path, text in found.items():
        if text and not text.startswith(HEADER.partition(".")[0]):
            raise InputError(
                "was not written by `recipes ci generate`", file=path, hint="Move it away first."
            )
    return [path for path, text in found.items() if text != files[path]]


def check_room(workspace: Workspace, outputs: Mapping[str, str]) -> None:
    """A wave that the workflow lacks would be passed over in silence."""
    path = workspace.root / ".github" / "workflows" / "recipes-matrix.yml"
    text = read_text(path) if path.exists() else ""
    if lacking := [name for name in outputs if f"\n  {name}:\n" not in text]:
        hint = (
            "Run `recipes ci generate`. If that changes nothing, raise `waves` under `ci:` in channels.yaml."
        )
        raise InputError(f"has no job {lacking[-1]}, which this plan needs", file=path, hint=hint)


def _as_command(words: list[str]) -> str:
    return _as_yaml(shlex.join(words))


def _as_yaml(value: str | list[str]) -> str:
    """GitHub evaluates `${{` wherever it stands, however it is quoted."""
    if "${{" in str(value):
        raise InputError(f"`{value}` would be an expression in a workflow", file=CHANNELS_FILE)
    is_plain = isinstance(value, str) and re.fullmatch(
        r"""(recipes|python) [\w ./*'"$=\[\]@+-]+""", value, re.ASCII
    )
    return str(value) if is_plain else json.dumps(value)


def _check_place(workspace: Workspace) -> None:
    top = next((each for each in (workspace.root, *workspace.root.parents) if (each / ".git").exists()), None)
    if top and top != workspace.root:
        raise InputError(
            f"is inside the repository {top}, and GitHub reads workflows only at a repository's top",
            file=workspace.root,
            hint="Make the workspace a repository of its own, or move it to the top.",
        )


def _requirement(workspace: Workspace) -> str:
    place = workspace.channels.ci.install or ("." if _is_our_checkout(workspace.root) else None)
    if place is None:
        raise InputError(
            "does not say where runners get `recipes` from",
            file=workspace.root / CHANNELS_FILE,
            hint="Add `ci: {install: git+https://HOST/PATH@COMMIT}`.",
        )
    signings = (target.signing for target in workspace.channels.targets.values())
    extra = "[sigstore]" if any(signing and signing.identities for signing in signings) else ""
    return place + extra if place.startswith(".") else f"{_DISTRIBUTION}{extra} @ {place}"


def _is_our_checkout(root: Path) -> bool:
    with suppress(InputError, tomllib.TOMLDecodeError, LookupError, TypeError):
        return bool(tomllib.loads(read_text(root / "pyproject.toml"))["project"]["name"] == _DISTRIBUTION)
    return False


def _dry_run_gate(workspace: Workspace) -> _Gate | None:
    """A folder needs no token, so a dry run goes through the gate against that."""
    folders = (name for name, each in workspace.channels.targets.items() if isinstance(each, DirectoryTarget))
    return next((_Gate(name, True, {}) for name in folders), None)


def _gate(workspace: Workspace, key: str, usual: str, report: Report) -> _Gate | None:
    name = getattr(workspace.channels.ci, key) or (usual if usual in workspace.channels.targets else None)
    if name is None:
        report(
            Notice(f"there is no target `{usual}` and no `ci: {key}:`, so that workflow publishes nothing")
        )
        return None
    target = workspace.target(name)
    is_hosted = isinstance(target, HostedTarget)
    records = getattr(target, "records", None)
    keeper = workspace.target(records) if records else None if is_hosted else target
    if keeper is None or (isinstance(keeper, DirectoryTarget) and not Path(keeper.path).is_absolute()):
        what = "its release records" if is_hosted else "its files"
        report(Notice(f"`{name}` keeps {what} in the checkout, which is gone after each run", warning=True))
    env = _variables_of(target) | (_variables_of(keeper) if keeper else {})
    if target.signing and (key_env := target.signing.key_env):
        env[key_env] = f"secrets.{key_env}"
    return _Gate(name, False, env, is_keyless=bool(target.signing and target.signing.is_keyless))


def _variables_of(target: Target) -> dict[str, str]:
    secrets = {name: f"secrets.{name}" for name in target.secret_variables()}
    return secrets | {name: f"vars.{name}" for name in target.plain_variables()}

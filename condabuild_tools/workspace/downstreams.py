"""The `downstreams` of channels.yaml: other projects to test against a set before it is published."""

import re
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from condabuild_tools.core import specs
from condabuild_tools.core.durations import parse_duration
from condabuild_tools.core.secrets import mask
from condabuild_tools.workspace.yaml_file import Platform, Strict, TextOrList


def _spec(text: str) -> str:
    if not specs.name_of(text):
        raise ValueError(f"`{text}` names no package. Inside [ ] a comma splits a spec, so quote it")
    specs.parse(text)
    return specs.as_prefix(text)


def _specs(texts: list[str]) -> list[str]:
    return [_spec(text) for text in texts]


def _paths_in_workspace(paths: list[str]) -> list[str]:
    for path in map(PurePosixPath, paths):
        if path.is_absolute() or ".." in path.parts or not path.parts:
            raise ValueError(f"`{path}` is not a file or folder inside the workspace")
    return paths


def _pythons(versions: list[str]) -> list[str]:
    for version in versions:
        if not re.fullmatch(r"\d+\.\d+", version):
            raise ValueError(f"write `{version}` as X.Y, such as 3.12")
    return versions


def _public(url: str) -> str:
    if mask(url, {}) != url:
        raise ValueError("a URL must not hold a password or token")
    return url


class Downstream(Strict):
    package: Annotated[str, AfterValidator(_spec)] | None = Field(
        default=None, description="The spec of a published package, whose own tests are run"
    )
    requires: Annotated[TextOrList, AfterValidator(_specs)] = Field(
        default=[], description="What else to install"
    )
    commands: TextOrList = Field(default=[], description="Shell commands, which must all succeed")
    files: Annotated[TextOrList, AfterValidator(_paths_in_workspace)] = Field(
        default=[], description="Files and folders of the workspace, copied to where the commands run"
    )
    git_url: Annotated[str, AfterValidator(_public)] | None = Field(
        default=None, description="A repository, in a checkout of which the commands run"
    )
    git_rev: str | None = Field(default=None, description="Its branch, tag or commit; unset: HEAD")
    variants: TextOrList = Field(default=[], description="Globs of the variants to test; empty means all")
    platforms: list[Platform] = Field(default=[], description="The platforms to test; empty means all")
    pythons: Annotated[TextOrList, AfterValidator(_pythons)] = Field(
        default=[], description="The Pythons to test, as X.Y; empty means all"
    )
    optional: bool = Field(default=False, description="A failure is only a warning")
    timeout: Annotated[
        float, BeforeValidator(lambda value: parse_duration(str(value)), json_schema_input_type=str)
    ] = Field(default=3600, description="The longest that one test may take, such as 45m; unset: 1h")
    test_retries: int = Field(default=0, ge=0, description="How often to run it again after a failure")
    sandbox: bool = Field(default=True, description="Hide the network and this machine's files from it")
    gpu: bool = Field(default=False, description="It needs a GPU, and is not run without one")

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if not (self.package or self.commands):
            raise ValueError("there is nothing to run: give it a `package`, `commands` or both")
        if (self.files or self.git_url) and not self.commands:
            raise ValueError("`files` and `git_url` are for `commands`, and there are none")
        if self.git_rev and not self.git_url:
            raise ValueError("`git_rev` needs a `git_url`")
        if self.gpu and self.sandbox:
            raise ValueError("the sandbox has no GPU: with `gpu: true`, also set `sandbox: false`")
        return self

    def applies_to(self, variant: str, platform: str, python: str | None) -> bool:
        return (
            any(fnmatchcase(variant, pattern) for pattern in self.variants or ["*"])
            and (not self.platforms or platform in self.platforms)
            and (not (self.pythons and python) or python in self.pythons)
        )

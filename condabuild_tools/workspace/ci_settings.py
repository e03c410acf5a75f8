"""The `ci` keys of channels.yaml and of a variant."""

import re
from collections.abc import Callable
from typing import Annotated

from pydantic import AfterValidator, Field

from condabuild_tools.core.secrets import mask
from condabuild_tools.workspace.yaml_file import Platform, Strict, TextOrList


def _matching(pattern: str, expected: str) -> Callable[[str], str]:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text, re.ASCII) or mask(text, {}) != text:
            raise ValueError(f"expected {expected}")
        return text

    return check


_InstallFrom = Annotated[
    str,
    AfterValidator(
        _matching(
            r"git\+(https|ssh)://[\w.:/@+%#=~-]+|\.[\w./-]*",
            "git+https://HOST/PATH@REV with no token, or ./FOLDER",
        )
    ),
]
_Branch = Annotated[str, AfterValidator(_matching(r"\w[\w./-]*", "the name of a branch"))]
_Cron = Annotated[
    str, AfterValidator(_matching(r"([\w*/,-]+ ){4}[\w*/,-]+|never", "five cron fields, or `never`"))
]


class CiSettings(Strict):
    install: _InstallFrom | None = Field(default=None, description="Where runners get `recipes` from")
    recipes: TextOrList = Field(default=[], description="What to build; unset: all that are not explicit")
    variants: TextOrList = Field(default=["*"], min_length=1, description="Globs of the variants to build")
    platforms: TextOrList = Field(default=[], description="Unset: all that those variants name")
    nightly_target: str | None = Field(default=None, description="Unset: the target `nightly`, if any")
    candidate_target: str | None = Field(default=None, description="Unset: the target `test`, if any")
    nightly_branch: _Branch = Field(default="nightly", description="A push to it publishes a nightly")
    schedule: _Cron = Field(default="17 3 * * *", description="When the default branch publishes one, in UTC")
    runner: TextOrList = Field(default=["ubuntu-24.04"], min_length=1, description="Plans and checks")
    publish_runner: TextOrList = Field(default=["ubuntu-24.04"], min_length=1, description="Publishes")
    waves: int = Field(default=5, ge=1, le=50, description="The least room for recipes that need each other")


class Runners(Strict):
    """Where a variant's jobs run in CI."""

    runner: TextOrList = Field(default=[], description="Labels of the runner that builds")
    build_platform: Platform | None = Field(default=None, description="The platform of that runner")
    container: str = Field(default="", description="The image to build in")
    test_runner: TextOrList = Field(default=[], description="Labels of the runner that tests")
    test_container: str = Field(default="", description="The image to test in")
    test_container_options: str = Field(default="", description="For docker, such as `--gpus all`")
    timeout_minutes: int = Field(default=360, ge=1, description="For one job")

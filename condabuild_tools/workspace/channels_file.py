"""channels.yaml: where dependencies come from and where packages go."""

from typing import Annotated, Literal

from pydantic import Field

from condabuild_tools.workspace.formats import Versioned
from condabuild_tools.workspace.yaml_file import Strict


class DirectoryTarget(Strict):
    type: Literal["directory"]
    path: str = Field(description="The channel's folder, relative to the workspace")


Target = Annotated[DirectoryTarget, Field(discriminator="type")]


class ChannelsFile(Versioned):
    sources: list[str] = Field(
        default=["conda-forge"], description="Where dependencies come from, in strict priority"
    )
    targets: dict[str, Target] = Field(default={}, description="Where packages can be published")

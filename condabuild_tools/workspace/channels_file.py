"""channels.yaml: where dependencies come from and where packages go."""

import functools
import operator
import os
import pkgutil
import re
from abc import abstractmethod
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    GetJsonSchemaHandler,
    SerializeAsAny,
    TypeAdapter,
    model_validator,
)
from pydantic.json_schema import JsonSchemaValue

from condabuild_tools.core.errors import InputError, suggest
from condabuild_tools.core.secrets import mask
from condabuild_tools.workspace.ci_settings import CiSettings
from condabuild_tools.workspace.downstreams import Downstream
from condabuild_tools.workspace.formats import Versioned
from condabuild_tools.workspace.signing import Signing
from condabuild_tools.workspace.tokens import SecretVariable, token_header, token_in
from condabuild_tools.workspace.yaml_file import Strict, TextOrList

#: Each `type` of target, and the class under channels/ that implements it: a `TargetStore` if we write the
#: index, or a `ServerChannel` if the server does. The class's `settings` is the model of the target's keys.
#: They are named and not imported, so that a command loads only the types that its workspace uses.
TARGET_TYPES = {
    "directory": "stores.directory:DirectoryStore",
    "s3": "stores.s3:S3Store",
    "anaconda": "hosted.anaconda:AnacondaChannel",
    "prefix": "hosted.prefix:PrefixChannel",
    "quetz": "hosted.quetz:QuetzChannel",
    "artifactory": "hosted.artifactory:ArtifactoryChannel",
}


def _without_credentials(url: str) -> str:
    if mask(url, {}) != url:
        raise ValueError("a URL must not hold a password or token: name a variable with `token_env`")
    return url


def _http_url(url: str) -> str:
    if not re.fullmatch(r"https?://[^\s/?#]+[^\s?#]*", url):
        raise ValueError("expected a URL that starts with https:// or http://")
    return _without_credentials(url).rstrip("/")


def _s3_url(url: str) -> str:
    if not re.fullmatch(r"s3://[\w.-]+(/[^\s?#]*)?", url):
        raise ValueError("expected s3://BUCKET or s3://BUCKET/PREFIX")
    return url.rstrip("/")


def _url_segment(name: str) -> str:
    if not re.fullmatch(r"\w[\w.-]*", name, re.ASCII):
        raise ValueError("expected a name of letters, digits, `.`, `_` and `-`")
    return name


def _url_path(path: str) -> str:
    return "/".join(map(_url_segment, path.split("/")))


ChannelLocation = Annotated[str, Field(min_length=1), AfterValidator(_without_credentials)]
HttpUrl = Annotated[str, AfterValidator(_http_url)]
Name = Annotated[str, AfterValidator(_url_segment)]
#: One name, or several joined by `/`.
NamePath = Annotated[str, AfterValidator(_url_path)]


def folder_of(root: Path, path: str) -> Path:
    """Resolve a path from channels.yaml, which may be relative to `root` or start with `~`."""
    return (root / Path(path).expanduser()).resolve()


class Target(Strict):
    """The keys that every type of target has."""

    type: str
    keep: int | None = Field(default=None, ge=1, description="How many releases pruning keeps; unset: all")
    stable: bool = Field(default=False, description="Take no .dev or rc version without --allow-prerelease")
    public_url: HttpUrl | None = Field(
        default=None, description="The channel's URL in users' install commands, where it differs"
    )
    signing: Signing | None = Field(default=None, description="How it attests what is published to it")

    @abstractmethod
    def channel_url(self, root: Path) -> str:
        """Return the URL that we read the channel from. `root` is the workspace's folder."""

    def public_channel(self, root: Path) -> str:
        """Return what users give to `conda install -c`."""
        return self.public_url or self.channel_url(root)

    def auth_headers(self) -> dict[str, str]:
        """Return the headers that sign in to the channel."""
        return {}

    def token_url(self, root: Path) -> str | None:
        """Return the channel's URL with the token in it, if that is how the server's clients sign in."""
        return None

    def secret_variables(self) -> list[str]:
        """Name the environment variables that hold its credentials, for a CI workflow to set."""
        return []

    def plain_variables(self) -> list[str]:
        """Name the other environment variables that it needs."""
        return []


class StoreTarget(Target):
    """A place for files, whose index we write."""

    patches: str | None = Field(default=None, description="A file of index patches, in the workspace")


class DirectoryTarget(StoreTarget):
    type: Literal["directory"]
    path: str = Field(min_length=1, description="The channel's folder, relative to the workspace")

    def channel_url(self, root: Path) -> str:
        return folder_of(root, self.path).as_uri()


class S3Target(StoreTarget):
    type: Literal["s3"]
    url: Annotated[str, AfterValidator(_s3_url)] = Field(description="s3://BUCKET/PREFIX")
    endpoint_url: HttpUrl | None = Field(default=None, description="The server, where it is not AWS")
    region: str | None = Field(default=None, description="The bucket's region")

    def channel_url(self, root: Path) -> str:
        return self.url

    def secret_variables(self) -> list[str]:
        return ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"]


class HostedTarget(Target):
    """A server that writes its own index."""

    records: str | None = Field(
        default=None,
        description="Where release records are kept: a directory or s3 target; unset: records/TARGET here",
    )
    index_timeout: int = Field(default=300, ge=0, description="Seconds to wait for the server's index")
    url: HttpUrl | None = Field(default=None, description="The server; unset: $TYPE_SERVER_URL")
    token_env: SecretVariable

    @property
    def server_variable(self) -> str:
        return f"{self.type.upper()}_SERVER_URL"

    def server_url(self) -> str:
        """Return the URL of the server's API."""
        if url := self.url or os.environ.get(self.server_variable):
            return url.rstrip("/")
        return self.default_server_url()

    def default_server_url(self) -> str:
        """Return the server for a target that names none. Most types have no such default."""
        raise InputError(
            f"a {self.type} target needs the URL of its server",
            hint=f"Give it a `url`, or set ${self.server_variable}.",
        )

    def auth_headers(self) -> dict[str, str]:
        # A public channel can be read without a token.
        token = token_in(self.token_env)
        return self.token_headers(token) if token else {}

    def token_headers(self, token: str) -> dict[str, str]:
        """Return the headers in which this type of server expects its token."""
        return token_header(token)

    def secret_variables(self) -> list[str]:
        return [self.token_env]

    def plain_variables(self) -> list[str]:
        return [] if self.url else [self.server_variable]


def implementation_of(kind: str) -> Any:
    """Import the class that `TARGET_TYPES` names for a type of target."""
    return pkgutil.resolve_name(f"condabuild_tools.channels.{TARGET_TYPES[kind]}")


@functools.cache
def _one_of(*kinds: str) -> TypeAdapter[Target]:
    """Return a validator that chooses among these types' models by the key `type`."""
    models = functools.reduce(operator.or_, (implementation_of(kind).settings for kind in kinds))
    union: Any = Annotated[models, Field(discriminator="type")]
    return TypeAdapter(union)


def _as_target(value: object) -> Target:
    if isinstance(value, Target):
        return value
    if not isinstance(value, dict):
        raise ValueError("expected `key: value` lines")
    kind = str(value.get("type") or "")
    if kind not in TARGET_TYPES:
        cause = f"`{kind}` is not a type of target" if kind else "a target needs a `type`"
        raise ValueError(f"{cause}. {suggest(kind, TARGET_TYPES)}")
    return _one_of(kind).validate_python(value)


class _SchemaOfAllTypes:
    """Describes every type of target in the JSON Schema that editors and our hints read."""

    def __get_pydantic_json_schema__(self, schema: object, handler: GetJsonSchemaHandler) -> JsonSchemaValue:
        return handler(_one_of(*TARGET_TYPES).core_schema)


_AnyTarget = Annotated[SerializeAsAny[Target], BeforeValidator(_as_target), _SchemaOfAllTypes()]


class SourceEntry(Strict):
    url: ChannelLocation = Field(description="A channel's name, URL or path, or the name of a target")
    name: Name | None = Field(default=None, description="What locks call this channel")
    token_env: SecretVariable | None = Field(default=None, description="The variable that holds its token")
    token_in_url: bool | None = Field(
        default=None, description="Send the token as /t/TOKEN in the URL; unset: only to Anaconda's server"
    )
    username: str | None = Field(default=None, description="Send the token as this user's password")


def _bucket_or_folder(url: str) -> str:
    return _s3_url(url) if "://" in url else url


class BuildCache(Strict):
    url: Annotated[str, Field(min_length=1), AfterValidator(_bucket_or_folder)] = Field(
        description="s3://BUCKET/PREFIX, or a folder, relative to the workspace"
    )
    endpoint_url: HttpUrl | None = Field(default=None, description="The server, where it is not AWS")
    region: str | None = Field(default=None, description="The bucket's region")
    read_only: bool = Field(default=False, description="Take builds from it, but add none")

    @property
    def is_s3(self) -> bool:
        return self.url.startswith("s3://")


def _folders_or_urls(places: list[str]) -> list[str]:
    if not all(places):
        raise ValueError("expected a folder or a URL, not an empty text")
    return [_http_url(each) if "://" in each and not each.startswith("file:") else each for each in places]


def _as_entry(value: object) -> object:
    return {"url": value} if isinstance(value, str) else value


class ChannelsFile(Versioned):
    sources: list[
        Annotated[SourceEntry, BeforeValidator(_as_entry, json_schema_input_type=str | SourceEntry)]
    ] = Field(
        default_factory=lambda: [SourceEntry(url="conda-forge")],
        description="Where dependencies come from, in strict priority",
    )
    recipes: dict[Annotated[str, Field(pattern=r"^\w[\w.+-]*$")], str] = Field(
        default={}, description="By name, the folders of recipes that lie outside recipes/"
    )
    channel_alias: ChannelLocation | None = Field(
        default=None, description="The server that holds channels by name"
    )
    mirrors: dict[str, ChannelLocation] = Field(
        default={}, description="For a channel's name, the URL to use"
    )
    source_mirrors: Annotated[TextOrList, AfterValidator(_folders_or_urls)] = Field(
        default=[], description="Folders or URLs that `recipes fetch` filled; sources are sought there first"
    )
    targets: dict[str, _AnyTarget] = Field(default={}, description="Where packages can be published")
    build_cache: Annotated[
        BuildCache | None, BeforeValidator(_as_entry, json_schema_input_type=str | BuildCache | None)
    ] = Field(default=None, description="A build cache to share with other machines")
    install: dict[str, TextOrList] = Field(
        default={}, description="For a variant, the specs that its users add to an install command"
    )
    downstreams: dict[str, Downstream] = Field(
        default={}, description="Other projects to test against each set before it is published"
    )
    ci: CiSettings = Field(default_factory=CiSettings, description="For `recipes ci generate`")

    @model_validator(mode="after")
    def _records_go_to_a_store(self) -> Self:
        for name, target in self.targets.items():
            keeper = target.records if isinstance(target, HostedTarget) else None
            if keeper and not isinstance(self.targets.get(keeper), StoreTarget):
                raise ValueError(f"targets.{name}.records: `{keeper}` is not a directory or s3 target")
        return self

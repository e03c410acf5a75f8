"""channels.yaml: where dependencies come from and where packages go."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from condabuild_tools.core.errors import suggest
from condabuild_tools.core.secrets import declare_secret, mask
from condabuild_tools.workspace.ci_settings import CiSettings
from condabuild_tools.workspace.formats import Versioned
from condabuild_tools.workspace.yaml_file import Strict, TextOrList


def _secret_variable(name: str) -> str:
    # The value is not quoted back: a token pasted here by mistake must not reach a log.
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        raise ValueError("expected the name of an environment variable, not the secret itself")
    declare_secret(name)
    return name


def _without_credentials(address: str) -> str:
    if mask(address, {}) != address:
        raise ValueError("an address must not hold a password or token: name a variable with `token_env`")
    return address


def _http_address(address: str) -> str:
    if not re.fullmatch(r"https?://[^\s/?#]+[^\s?#]*", address):
        raise ValueError("expected an address that starts with https:// or http://")
    return _without_credentials(address).rstrip("/")


def _s3_address(address: str) -> str:
    if not re.fullmatch(r"s3://[\w.-]+(/[^\s?#]*)?", address):
        raise ValueError("expected s3://BUCKET or s3://BUCKET/PREFIX")
    return address.rstrip("/")


def _url_segment(name: str) -> str:
    if not re.fullmatch(r"\w[\w.-]*", name, re.ASCII):
        raise ValueError("expected a name of letters, digits, `.`, `_` and `-`")
    return name


SecretVariable = Annotated[str, AfterValidator(_secret_variable)]
Address = Annotated[str, Field(min_length=1), AfterValidator(_without_credentials)]
HttpAddress = Annotated[str, AfterValidator(_http_address)]
Name = Annotated[str, AfterValidator(_url_segment)]


class _Target(Strict):
    keep: int | None = Field(default=None, ge=1, description="How many releases pruning keeps; unset: all")
    public_url: HttpAddress | None = Field(
        default=None, description="The channel's address in users' install commands, where it differs"
    )


class _IndexedByUs(_Target):
    patches: str | None = Field(default=None, description="A file of index patches, in the workspace")


class DirectoryTarget(_IndexedByUs):
    type: Literal["directory"]
    path: str = Field(min_length=1, description="The channel's folder, relative to the workspace")


class S3Target(_IndexedByUs):
    type: Literal["s3"]
    url: Annotated[str, AfterValidator(_s3_address)] = Field(description="s3://BUCKET/PREFIX")
    endpoint_url: HttpAddress | None = Field(default=None, description="The server, where it is not AWS")
    region: str | None = Field(default=None, description="The bucket's region")


class _Hosted(_Target):
    records: str | None = Field(
        default=None,
        description="Where release records are kept: a directory or s3 target; unset: records/TARGET here",
    )
    index_timeout: int = Field(default=300, ge=0, description="Seconds to wait for the server's index")


class AnacondaTarget(_Hosted):
    type: Literal["anaconda"]
    owner: Name = Field(description="The user or organisation")
    label: Name = "main"
    private: bool = Field(default=False, description="Create new packages as private")
    url: HttpAddress | None = Field(default=None, description="The API of a server other than the public one")
    token_env: SecretVariable = "ANACONDA_API_TOKEN"


class PrefixTarget(_Hosted):
    type: Literal["prefix"]
    channel: Name
    url: HttpAddress | None = Field(default=None, description="The server; unset: $PREFIX_SERVER_URL")
    token_env: SecretVariable = "PREFIX_API_KEY"


class QuetzTarget(_Hosted):
    type: Literal["quetz"]
    channel: Name
    url: HttpAddress | None = Field(default=None, description="The server; unset: $QUETZ_SERVER_URL")
    token_env: SecretVariable = "QUETZ_API_KEY"


class ArtifactoryTarget(_Hosted):
    type: Literal["artifactory"]
    channel: Name = Field(description="The conda repository")
    url: HttpAddress | None = Field(default=None, description="The server; unset: $ARTIFACTORY_SERVER_URL")
    token_env: SecretVariable = "ARTIFACTORY_TOKEN"
    username: str | None = Field(default=None, description="Send the token as this user's password")


HostedTarget = AnacondaTarget | PrefixTarget | QuetzTarget | ArtifactoryTarget
_TYPES = ("directory", "s3", "anaconda", "prefix", "quetz", "artifactory")


def _typed(target: object) -> object:
    if isinstance(target, dict) and (kind := target.get("type")) not in _TYPES:
        cause = f"`{kind}` is not a type of target" if kind else "a target needs a `type`"
        raise ValueError(f"{cause}. {suggest(str(kind or ''), _TYPES)}")
    return target


Target = Annotated[
    DirectoryTarget | S3Target | HostedTarget, Field(discriminator="type"), BeforeValidator(_typed)
]


class SourceEntry(Strict):
    url: Address = Field(description="A channel's name, URL or path, or the name of a target")
    name: Name | None = Field(default=None, description="What locks call this channel")
    token_env: SecretVariable | None = Field(default=None, description="Sent as a bearer token")
    username: str | None = Field(default=None, description="Send the token as this user's password")


def _bucket_or_folder(address: str) -> str:
    return _s3_address(address) if "://" in address else address


class BuildCache(Strict):
    url: Annotated[str, Field(min_length=1), AfterValidator(_bucket_or_folder)] = Field(
        description="s3://BUCKET/PREFIX, or a folder, relative to the workspace"
    )
    endpoint_url: HttpAddress | None = Field(default=None, description="The server, where it is not AWS")
    region: str | None = Field(default=None, description="The bucket's region")
    read_only: bool = Field(default=False, description="Take builds from it, but add none")

    @property
    def is_s3(self) -> bool:
        return self.url.startswith("s3://")


def _folders_or_urls(places: list[str]) -> list[str]:
    if not all(places):
        raise ValueError("expected a folder or a URL, not an empty text")
    return [
        _http_address(each) if "://" in each and not each.startswith("file:") else each for each in places
    ]


def _as_entry(value: object) -> object:
    return {"url": value} if isinstance(value, str) else value


class ChannelsFile(Versioned):
    sources: list[
        Annotated[SourceEntry, BeforeValidator(_as_entry, json_schema_input_type=str | SourceEntry)]
    ] = Field(
        default_factory=lambda: [SourceEntry(url="conda-forge")],
        description="Where dependencies come from, in strict priority",
    )
    channel_alias: Address | None = Field(default=None, description="The server that holds channels by name")
    mirrors: dict[str, Address] = Field(default={}, description="For a channel's name, the URL to use")
    source_mirrors: Annotated[TextOrList, AfterValidator(_folders_or_urls)] = Field(
        default=[], description="Folders or URLs that `recipes fetch` filled; sources are sought there first"
    )
    targets: dict[str, Target] = Field(default={}, description="Where packages can be published")
    build_cache: Annotated[
        BuildCache | None, BeforeValidator(_as_entry, json_schema_input_type=str | BuildCache | None)
    ] = Field(default=None, description="A build cache to share with other machines")
    install: dict[str, TextOrList] = Field(
        default={}, description="For a variant, the specs that its users add to an install command"
    )
    ci: CiSettings = Field(default_factory=CiSettings, description="For `recipes ci generate`")

    @model_validator(mode="after")
    def _records_go_to_a_store(self) -> Self:
        for name, target in self.targets.items():
            keeper = target.records if isinstance(target, _Hosted) else None
            if keeper and not isinstance(self.targets.get(keeper), _IndexedByUs):
                raise ValueError(f"targets.{name}.records: `{keeper}` is not a directory or s3 target")
        return self

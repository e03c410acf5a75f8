"""The channels that dependencies come from, as URLs and credentials."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote, urlsplit

from condabuild_tools.core.errors import InputError
from condabuild_tools.core.files import digest
from condabuild_tools.downloading.source import Source
from condabuild_tools.workspace.channels_file import DirectoryTarget, S3Target, SourceEntry, folder_of
from condabuild_tools.workspace.tokens import token_header, token_in
from condabuild_tools.workspace.workspace import CHANNELS_FILE, Workspace

_PATH = re.compile(r"\.\.?([/\\]|$)|[/\\~]|[A-Za-z]:[/\\]")


def default_alias() -> str:
    """Return the server on which py-rattler looks for a channel that is given by name."""
    from rattler import Channel

    return Channel("name").base_url.removesuffix("/name/")


def resolve_sources(workspace: Workspace, extra: Sequence[str] = ()) -> list[Source]:
    """Return the source channels in priority order: `extra` (as given to `-c`), then the workspace's."""
    found = [_resolve(workspace, SourceEntry.model_construct(url=text), Path.cwd()) for text in extra]
    found += [_resolve(workspace, entry, workspace.root) for entry in workspace.channels.sources]
    sources: list[Source] = []
    for source in found:
        if source is None or any(source.url == earlier.url for earlier in sources):
            continue
        if any(source.name == earlier.name for earlier in sources):
            source = replace(source, name=f"{source.name}-{digest(source.url)[:8]}")
        sources.append(source)
    return sources


def outline_sources(workspace: Workspace, extra: Sequence[str] = ()) -> list[Source]:
    """Resolve the sources without a slow import. Only their names and the URLs of folders are right."""
    alias = workspace.channels.channel_alias or "default://"
    channels = workspace.channels.model_copy(update={"channel_alias": alias})
    return resolve_sources(replace(workspace, channels=channels), extra)


def target_source(workspace: Workspace, name: str) -> Source:
    """Describe a target as a channel to take dependencies from."""
    target = workspace.target(name)
    url = target.channel_url(workspace.root)
    if isinstance(target, S3Target):
        return Source(name, url, endpoint_url=target.endpoint_url, region=target.region, may_be_empty=True)
    if token_url := target.token_url(workspace.root):
        return Source(name, url, token_url=token_url)
    return Source(name, url, target.auth_headers())


def public_channel(workspace: Workspace, source: Source) -> str:
    """Return what other people give to `-c` for this source."""
    if target := workspace.channels.targets.get(source.name):
        return target.public_channel(workspace.root)
    is_named = source.url == _named(workspace, source.name).url
    return source.name if is_named else source.url


def is_own_target(workspace: Workspace, source: Source) -> bool:
    """Say whether the workspace publishes to this source, which may be listed by name or by address."""
    targets, root = workspace.channels.targets, workspace.root
    addresses = {
        address.rstrip("/")
        for target in targets.values()
        for address in (target.channel_url(root), target.public_channel(root))
    }
    return source.url in addresses or source.name in addresses


def _resolve(workspace: Workspace, entry: SourceEntry, base: Path) -> Source | None:
    """Resolve one entry. A directory target to which nothing has been published yet gives None."""
    text = entry.url
    if target := workspace.channels.targets.get(text):
        if isinstance(target, DirectoryTarget) and not _is_channel(workspace.root / target.path):
            return None
        source = target_source(workspace, text)
    elif text.startswith("file://"):
        from urllib.request import url2pathname

        source = _folder(workspace, Path(url2pathname(urlsplit(text).path)))
    elif "://" in text:
        source = _remote(workspace, text)
    elif _PATH.match(text) or _is_channel(base / text):
        source = _folder(workspace, folder_of(base, text))
    else:
        source = _named(workspace, text.strip("/"))
    if entry.token_env:
        if not (token := token_in(entry.token_env)):
            raise InputError(
                f"source `{source.name}` needs a token, but ${entry.token_env} is not set",
                file=workspace.root / CHANNELS_FILE,
            )
        source = _with_token(source, token, entry)
    return replace(source, name=entry.name or source.name)


def _with_token(source: Source, token: str, entry: SourceEntry) -> Source:
    """Put the token where the source's server looks for it."""
    if entry.username is not None:
        return replace(source, headers=token_header(token, entry.username), token_url=None)
    is_on_anaconda = source.url.startswith(f"{default_alias()}/")
    if is_on_anaconda if entry.token_in_url is None else entry.token_in_url:
        # As under conda, it goes before the channel's name, which for a URL is the whole path.
        path = f"/{source.name}" if source.url.endswith(f"/{source.name}") else urlsplit(source.url).path
        token_url = f"{source.url.removesuffix(path)}/t/{quote(token, safe='')}{path}"
        return replace(source, headers={}, token_url=token_url)
    # Quetz reads the second header, and other servers the first.
    return replace(source, headers=token_header(token) | {"X-API-Key": token}, token_url=None)


def _is_channel(folder: Path) -> bool:
    return (folder.expanduser() / "noarch" / "repodata.json").is_file()


def _folder(workspace: Workspace, folder: Path) -> Source:
    if not folder.is_dir():
        raise InputError(f"the channel folder {folder} does not exist")
    inside = folder.is_relative_to(workspace.root)
    return Source(folder.relative_to(workspace.root).as_posix() if inside else folder.name, folder.as_uri())


def _alias(workspace: Workspace) -> str:
    chosen = os.environ.get("CONDA_CHANNEL_ALIAS") or workspace.channels.channel_alias
    return (chosen or default_alias()).rstrip("/")


def _named(workspace: Workspace, name: str) -> Source:
    url = workspace.channels.mirrors.get(name) or f"{_alias(workspace)}/{name}"
    if "://" not in url:
        url = folder_of(workspace.root, url).as_uri()
    return replace(Source.at(url), name=name)


def _remote(workspace: Workspace, url: str) -> Source:
    source = Source.at(url)
    if source.url.startswith(f"{default_alias()}/") and source.url == url.rstrip("/") and "/t/" not in url:
        return _named(workspace, source.name)
    return source

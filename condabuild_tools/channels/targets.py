"""Turns a target in channels.yaml into a channel."""

import importlib

from condabuild_tools.channels import addresses
from condabuild_tools.channels.channel import Channel
from condabuild_tools.channels.index.indexed_channel import IndexedChannel
from condabuild_tools.channels.index.patches import load_patches
from condabuild_tools.channels.stores.directory import DirectoryStore
from condabuild_tools.channels.stores.s3 import S3Store
from condabuild_tools.channels.stores.store import Store
from condabuild_tools.core.errors import InputError
from condabuild_tools.workspace.channels_file import DirectoryTarget, S3Target
from condabuild_tools.workspace.workspace import Workspace

RECORDS_FOLDER = "records"


def open_channel(workspace: Workspace, name: str, *, writing: bool = False) -> Channel:
    target = workspace.target(name)
    address = addresses.public_address(workspace.root, target)
    if isinstance(target, DirectoryTarget | S3Target):
        patches = load_patches(workspace.root / target.patches) if target.patches else None
        return IndexedChannel(name, address, open_store(workspace, name), patches)
    if writing and not addresses.token_in(target.token_env):
        raise InputError(
            f"changing `{name}` needs a token, but ${target.token_env} is not set",
            hint="Set it, or name another variable with the target's `token_env`.",
        )
    default = DirectoryStore(workspace.root / RECORDS_FOLDER / name)
    documents = (
        open_store(workspace, target.records, f"{RECORDS_FOLDER}/{name}") if target.records else default
    )
    # By name, so that only a command which talks to a server pays for importing requests.
    module = importlib.import_module(f"{__package__}.hosted.{target.type}")
    kind = getattr(module, f"{target.type.title()}Channel")
    channel: Channel = kind(name, target, workspace.root, documents)
    return channel


def open_store(workspace: Workspace, name: str, folder: str = "") -> Store:
    """The files of a directory or s3 target, or of one folder in it."""
    target = workspace.target(name)
    if isinstance(target, DirectoryTarget):
        return DirectoryStore(addresses.folder_of(workspace.root, target.path) / folder)
    if isinstance(target, S3Target):
        return S3Store(f"{target.url}/{folder}".rstrip("/"), target.endpoint_url, target.region)
    raise InputError(f"`{name}` is of type {target.type}; this needs a directory or s3 target")

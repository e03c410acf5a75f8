"""Turns a target in channels.yaml into a channel."""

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


def open_channel(workspace: Workspace, name: str) -> Channel:
    target = workspace.target(name)
    address = addresses.public_address(workspace.root, target)
    if isinstance(target, DirectoryTarget | S3Target):
        patches = load_patches(workspace.root / target.patches) if target.patches else None
        return IndexedChannel(name, address, open_store(workspace, name), patches)
    raise InputError(f"{target.type} targets cannot be written to")


def open_store(workspace: Workspace, name: str) -> Store:
    target = workspace.target(name)
    if isinstance(target, DirectoryTarget):
        return DirectoryStore(addresses.folder_of(workspace.root, target.path))
    if isinstance(target, S3Target):
        return S3Store(target.url, target.endpoint_url, target.region)
    raise InputError(f"`{name}` is of type {target.type}; this needs a directory or s3 target")

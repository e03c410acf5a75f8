"""Opens a target in channels.yaml. `TARGET_TYPES` says which class implements each type."""

from condabuild_tools.channels.channel import Channel
from condabuild_tools.channels.index.indexed_channel import IndexedChannel
from condabuild_tools.channels.index.patch_sets import WorkspacePatches
from condabuild_tools.channels.stores.directory import DirectoryStore
from condabuild_tools.channels.stores.store import Store
from condabuild_tools.core.errors import InputError
from condabuild_tools.evidence.attestor import Attestor
from condabuild_tools.workspace.channels_file import HostedTarget, StoreTarget, implementation_of
from condabuild_tools.workspace.tokens import token_in
from condabuild_tools.workspace.workspace import Workspace

RECORDS_FOLDER = "records"


def open_channel(workspace: Workspace, name: str, *, writing: bool = False, adding: bool = True) -> Channel:
    """Open a target. With `writing`, fail now if its token or its signing key is not set.

    A writer that is not `adding` files, such as a rollback, needs no signing key.
    """
    target = workspace.target(name)
    attestor = None
    if target.signing:
        url = target.public_url or target.channel_url(workspace.root)
        attestor = Attestor(name, url, target.signing, workspace.root)
        if writing and adding:
            attestor.check_can_sign()
    if isinstance(target, StoreTarget):
        patches = WorkspacePatches.load(workspace, target.patches) if target.patches else None
        return IndexedChannel(
            name, target.public_channel(workspace.root), open_store(workspace, name), patches, attestor
        )
    assert isinstance(target, HostedTarget)
    if writing and not token_in(target.token_env):
        raise InputError(
            f"changing `{name}` needs a token, but ${target.token_env} is not set",
            hint="Set it, or name another variable with the target's `token_env`.",
        )
    if target.records:
        documents = open_store(workspace, target.records, f"{RECORDS_FOLDER}/{name}")
    else:
        documents = DirectoryStore(workspace.root / RECORDS_FOLDER / name)
    channel: Channel = implementation_of(target.type)(name, target, workspace.root, documents, attestor)
    return channel


def open_store(workspace: Workspace, name: str, folder: str = "") -> Store:
    """Open the files of a target that we index, or one folder of them."""
    target = workspace.target(name)
    if not isinstance(target, StoreTarget):
        raise InputError(f"`{name}` is of type {target.type}; this needs a directory or s3 target")
    store: Store = implementation_of(target.type).of_target(target, workspace.root, folder)
    return store

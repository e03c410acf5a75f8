"""Spares conda-build its copies of the payload and its reading of whole files. No result changes."""

import io
import os
import shutil
import sys
import tarfile
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import IO, Any

import conda_package_handling.api
import conda_package_handling.utils
from conda_build import build, post, utils

from .link import Link
from .patches import link_or_copy
from .replacing import Function, replace

#: The `recipes` process compresses each payload for good, once it has made its changes.
QUICK_LEVEL = 1
_CHUNK = 1 << 20
#: How the files start that LIEF takes for programs: ELF, PE, and Mach-O of each width and byte order.
_PROGRAM_MAGIC = (b"\x7fELF", b"MZ", b"\xfe\xed\xfa", b"\xce\xfa", b"\xcf\xfa", b"\xca\xfe", b"\xbe\xba")


def speed_up_packaging(link: Link, config: Any, package_count: int) -> None:
    # Files are moved between it and the prefix, so both must be on one file system.
    tempfile.tempdir = tempfile.mkdtemp(prefix="packaging-", dir=config.croot)
    packed = _pack_quickly(link)
    _link_the_backup(config.host_prefix, is_last=lambda: len(packed) + 1 >= package_count)
    _search_in_chunks()

    @replace(utils, "rm_rf", "path")
    def remove(original: Function, path: str) -> None:
        """Have an environment removed while the build goes on."""
        if str(path) in (config.host_prefix, config.build_prefix) and os.path.lexists(path):
            link.call("discard", environment=Path(path).name)
        original(path)

    @replace(post, "codefile_class", "path")
    def kind_of_program(original: Function, path: str, **options: Any) -> Any:
        """Ask LIEF only about files that may be programs."""
        try:
            with open(path, "rb") as stream:
                head = stream.read(4)
        except OSError:
            return None
        return original(path, **options) if head.startswith(_PROGRAM_MAGIC) else None


def _pack_quickly(link: Link) -> list[str]:
    """Pack in a fixed order and with fixed times. Returns a list that grows by each package's filename."""
    packed: list[str] = []
    moment = int(os.environ["SOURCE_DATE_EPOCH"])
    # With these, tarfile reads /etc/passwd and /etc/group for each file, to find names that are dropped.
    vars(tarfile).update(pwd=None, grp=None)

    @replace(conda_package_handling.utils, "anonymize_tarinfo", "tarinfo")
    def with_fixed_time(original: Function, member: tarfile.TarInfo) -> Any:
        member.mtime = moment
        return original(member)

    @replace(conda_package_handling.api, "create", "prefix file_list out_fn out_folder")
    def create(original: Function, prefix: str, files: Any, name: str, out_folder: str, **_: Any) -> Any:
        packed.append(Path(name).name)
        link.call("packaging", filename=packed[-1])
        options = {"compression_level": QUICK_LEVEL} if name.endswith(".conda") else {}
        return original(prefix, sorted(files), name, out_folder, **options)

    return packed


def _link_the_backup(prefix: str, is_last: Function) -> None:
    """conda-build copies the top-level script's files aside, and back again for each output.

    Here they are linked aside. Each output gets copies, as it may change them, but the last gets the files.
    """

    @replace(utils, "copy_into", "src dst timeout symlinks lock locking")
    def copy_into(original: Function, file: str, target: str, *arguments: Any, **options: Any) -> None:
        is_backup = sys._getframe(2).f_code.co_name == "build" and options.get("symlinks")
        if not is_backup or os.path.islink(file) or os.path.islink(target) or os.path.isdir(target):
            original(file, target, *arguments, **options)
            return
        _make_folder(os.path.dirname(target))
        if os.path.lexists(target):
            os.unlink(target)
        # A file that has other names could be changed through them.
        if os.lstat(file).st_nlink > 1:
            shutil.copy2(file, target)
        elif file.startswith(prefix):
            link_or_copy(file, target)
        elif is_last():
            os.rename(file, target)
        else:
            shutil.copy2(file, target)


def _make_folder(folder: str) -> None:
    if not os.path.isdir(folder):
        os.makedirs(folder)


def _search_in_chunks() -> None:
    """Find the files that hold the prefix. conda-build and its ripgrep would each load them whole."""

    @replace(build, "have_regex_files", "files prefix tag regex_re")
    def search(original: Function, files: list[str], **options: Any) -> Any:
        if options["tag"] != "prefix" or sys.platform == "win32":
            return original(files, **options)
        wanted = [options["prefix"].encode(), build.PREFIX_PLACEHOLDER.encode()]
        matches: dict[str, Any] = defaultdict(lambda: {"submatches": []})
        for name in files:
            for text in _found_in(f"{options['prefix']}/{name}", wanted):
                matches[name]["submatches"].append({"text": text})
        return dict(matches)

    def open_file(path: str, mode: str = "r", *arguments: Any, **options: Any) -> IO[Any]:
        if sys._getframe(1).f_code.co_name == "get_files_with_prefix":
            # It wants to know only whether the file holds a null byte.
            return io.BytesIO(b"".join(_found_in(path, [b"\0"])))
        return open(path, mode, *arguments, **options)

    build.open = open_file


def _found_in(file: str, wanted: list[bytes]) -> set[bytes]:
    found: set[bytes] = set()
    overlap, tail = max(map(len, wanted)), b""
    with open(file, "rb", buffering=0) as stream:
        while len(found) < len(wanted) and (chunk := stream.read(_CHUNK)):
            window = tail + chunk
            found.update(text for text in wanted if text in window)
            tail = window[-overlap:]
    return found

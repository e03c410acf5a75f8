"""Spares conda-build its copies of the payload and its reading of whole files. No result changes.

Some steps lie inside its long functions, and are known only by their caller or their variables. In a version
that names those differently, conda-build's own slower way runs.
"""

import contextlib
import io
import json
import os
import shutil
import sys
import tarfile
import tempfile
import zipfile
from collections import defaultdict
from pathlib import Path
from typing import IO, Any

import conda_package_handling.api
from conda_build import build, post, utils
from conda_package_handling.conda_fmt import zstd
from conda_package_handling.utils import anonymize_tarinfo, is_info_member_path

from .link import Link
from .replacing import Function, replace

#: The `recipes` process compresses each payload for good, once it has made its changes.
_QUICK_LEVEL = 1
_CHUNK = 1 << 16


def speed_up_packaging(link: Link, config: Any, package_count: int) -> None:
    # Files are moved between it and the prefix, so both must be on one file system.
    tempfile.tempdir = tempfile.mkdtemp(prefix="packaging-", dir=config.croot)
    # With these, tarfile reads /etc/passwd and /etc/group for each file, to find names that are dropped.
    vars(tarfile).update(pwd=None, grp=None)
    backup = _Backup(package_count)
    _search_in_chunks()
    _pass_over_text()
    _look_up_folders()
    # conda-build works it out anew each time.
    host_prefix = config.host_prefix

    @replace(utils, "copy_into", "src dst timeout symlinks")
    def copy_into(original: Function, file: str, target: str, *arguments: Any, **options: Any) -> None:
        is_for_backup = sys._getframe(2).f_code.co_name == "build" and options.get("symlinks")
        if is_for_backup and file.startswith(host_prefix) and not os.path.islink(file):
            backup.postpone(file, saved=target)
        elif is_for_backup and backup.can_restore(saved=file, file=target):
            backup.restore(saved=file, file=target)
        else:
            original(file, target, *arguments, **options)

    @replace(utils, "rm_rf", "path")
    def remove(original: Function, path: str) -> None:
        """Have an environment removed while the build goes on."""
        if str(path) in (host_prefix, config.build_prefix) and os.path.lexists(path):
            backup.rescue()
            link.call("discard", environment=Path(path).name)
        original(path)

    @replace(conda_package_handling.api, "create", "prefix file_list out_fn out_folder")
    def create(original: Function, prefix: str, files: Any, name: str, out_folder: str, **_: Any) -> None:
        link.call("packaging", filename=name)
        backup.packages_left -= 1
        if name.endswith(".conda"):
            _pack(prefix, sorted(files), Path(out_folder, name))
        else:
            for file in files:
                os.utime(Path(prefix, file), (_moment(), _moment()), follow_symlinks=sys.platform == "win32")
            original(prefix, sorted(files), name, out_folder)


class _Backup:
    """conda-build copies the top-level script's files aside, and back into the prefix for each output.

    An output may change them, so it gets copies, unless it is the last.
    """

    def __init__(self, package_count: int) -> None:
        self.packages_left = package_count
        #: By its place in the backup, each file that is as yet only in the prefix.
        self._unsaved: dict[str, str] = {}

    def postpone(self, file: str, saved: str) -> None:
        self._unsaved[saved] = file

    def rescue(self) -> None:
        """Call it before the prefix is removed."""
        while self._unsaved:
            saved, file = self._unsaved.popitem()
            # One with other names could be changed through them.
            _transfer(file, saved, keep=os.lstat(file).st_nlink > 1)

    def can_restore(self, saved: str, file: str) -> bool:
        """Links, and a folder in the file's place, are left to conda-build."""
        if saved in self._unsaved:
            return True
        return not (os.path.islink(saved) or os.path.islink(file) or os.path.isdir(file))

    def restore(self, saved: str, file: str) -> None:
        is_needed_again = self.packages_left > 1
        if saved in self._unsaved:
            # It has not left the prefix.
            del self._unsaved[saved]
            if is_needed_again:
                _transfer(file, saved, keep=True)
        else:
            _transfer(saved, file, keep=is_needed_again)


def _transfer(file: str, target: str, *, keep: bool) -> None:
    os.makedirs(os.path.dirname(target), exist_ok=True)
    # It may be a dependency's, and so a link into the package cache.
    with contextlib.suppress(FileNotFoundError):
        os.unlink(target)
    if keep or not os.access(os.path.dirname(file), os.W_OK):
        shutil.copy2(file, target)
    else:
        os.rename(file, target)


def _moment() -> int:
    return int(os.environ["SOURCE_DATE_EPOCH"])


def _pack(prefix: str, files: list[str], package: Path) -> None:
    """Write a .conda file, with fixed times. conda-build reads each file twice, first to learn the size."""
    with zipfile.ZipFile(package, "w") as parts:
        parts.writestr("metadata.json", json.dumps({"conda_pkg_format_version": 2}))
        for part in ("pkg", "info"):
            with (
                parts.open(f"{part}-{package.stem}.tar.zst", "w", force_zip64=True) as entry,
                zstd.open(entry, "w", level=_QUICK_LEVEL) as packed,
                tarfile.TarFile(fileobj=packed, mode="w") as tar,
            ):
                for name in files:
                    if is_info_member_path(name) == (part == "info"):
                        _add(tar, f"{prefix}/{name}", name)


def _add(tar: tarfile.TarFile, file: str, name: str) -> None:
    member = anonymize_tarinfo(tar.gettarinfo(file, name))
    member.mtime = _moment()
    with open(file, "rb") if member.isreg() else contextlib.nullcontext() as content:
        tar.addfile(member, content)


def _look_up_folders() -> None:
    """conda-build asks of each of the dependencies' files whether any of the package's lies under it.

    That takes seconds for 10,000 of each.
    """
    files: set[str] = set()
    folders: set[str] = set()

    def is_any(answers: Any) -> bool:
        nonlocal files, folders
        frame = getattr(answers, "gi_frame", None)
        if not (frame and "keep_file" in frame.f_code.co_varnames):
            return any(answers)
        if not (kept := sys._getframe(1).f_locals.get("keep_files")):
            return any(answers)
        if kept is not files:
            nearest = {os.path.dirname(name) for name in kept}
            files, folders = kept, {*nearest, *(str(up) for each in nearest for up in Path(each).parents)}
        return frame.f_locals["item"] in folders

    build.any = is_any


def _pass_over_text() -> None:
    """To learn whether a file needs its RPATH changed, conda-build looks at each folder above it."""

    @replace(post, "post_process_shared_lib", "m f files host_prefix")
    def relocate(original: Function, recipe: Any, name: str, files: Any, prefix: str) -> None:
        path = f"{prefix}/{name}"
        # ELF and Mach-O files start with a byte from 0x7f up.
        if os.path.isfile(path) and os.access(path, os.R_OK):
            with open(path, "rb", buffering=0) as stream:
                if stream.read(1) < b"\x7f":
                    return
        original(recipe, name, files, prefix)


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

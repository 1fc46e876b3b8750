"""Writes a snapshot's changes into a folder, without ever overwriting what no snapshot holds."""

import os
import shutil
import stat
from collections.abc import Generator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from ...paths import folders_of
from ..disk import draft_of, fill_draft, is_folder, is_reachable
from ..path_classes import CACHE_FILES, CACHE_FOLDERS
from .objects import blob_id, file_id
from .trees import Change, Node, Snapshots


def restore(root: Path, snapshots: Snapshots, changes: list[Change], *, durable: bool = True) -> list[Change]:
    """Makes each change whose path still holds the bytes expected, and returns those that are now in place.

    So a restore that a crash cut short is simply run again. A `durable` one syncs each file to the disk.
    """
    in_order = sorted(changes, key=lambda change: change.new is not None)  # deletions make room
    done = [change for change in in_order if _make(root, snapshots, change, durable)]
    emptied = {folder for change in done if change.new is None for folder in folders_of(change.path)}
    for folder in sorted(emptied, reverse=True):  # only now, so that one which was filled again keeps its mode
        if is_reachable(root, folder):
            with suppress(OSError):
                (root / folder).rmdir()
    return done


def _make(root: Path, snapshots: Snapshots, change: Change, durable: bool) -> bool:
    if not is_reachable(root, change.path):
        return change.new is None
    path = root / change.path
    found = on_disk(path)
    if found != change.old:
        return found == change.new
    with writable_folders(root, change.path):
        if change.new is None:
            path.unlink(missing_ok=True)
            return True
        if is_folder(path) and not _clear_away(path):
            return False
        path.parent.mkdir(parents=True, exist_ok=True)
        with draft_of(path) as draft:
            if change.new.is_link:
                draft.symlink_to(snapshots.link_target(change.new))
            else:
                fill_draft(draft, snapshots.objects.read(change.new.sha), change.new.mode, like=path, durable=durable)
            if on_disk(path) != change.old:  # a person saved it while the draft was written
                return False
            draft.replace(path)
    return True


def on_disk(path: Path) -> Node | None:
    """The file or symlink that is there this moment."""
    try:
        mode = path.lstat().st_mode
    except FileNotFoundError:
        return None
    if stat.S_ISLNK(mode):
        return Node(stat.S_IFLNK, blob_id(os.fsencode(os.readlink(path))))
    return Node(mode, file_id(str(path))) if stat.S_ISREG(mode) else None


def _clear_away(folder: Path) -> bool:
    """Removes a folder that is in the way of a file, if it holds nothing but caches."""
    for inner, folders, files in os.walk(folder):
        if not CACHE_FILES.issuperset(files) or any(os.path.islink(f"{inner}/{name}") for name in folders):
            return False
        folders[:] = set(folders) - CACHE_FOLDERS
    shutil.rmtree(folder, ignore_errors=True)
    return not folder.exists()


@contextmanager
def writable_folders(root: Path, path: str) -> Generator[None]:
    """Makes the folders above a path writable for the block, so a command cannot keep its change by a `chmod`."""
    with ExitStack() as stack:
        for folder in (root, *(root / name for name in folders_of(path))):
            if not is_folder(folder):
                break
            status = folder.stat()
            if not os.access(folder, os.W_OK) and status.st_uid == os.geteuid():
                folder.chmod(status.st_mode | stat.S_IWUSR)
                stack.callback(_set_mode, folder, status.st_mode)
        yield


def _set_mode(folder: Path, mode: int) -> None:
    with suppress(FileNotFoundError):
        folder.chmod(mode)

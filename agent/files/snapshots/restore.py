"""Writes files safely: `restore` for every undo, approval, wrap-up, trial and rewind, and single files atomically."""

from __future__ import annotations

import os
import shutil
import stat
from collections.abc import Generator, Iterable
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from ..path_classes import CACHE_FILES, CACHE_FOLDERS, folders_of
from .objects import blob_id, file_id
from .trees import Change, Node, Snapshots

DRAFT = ".goalkeep-draft"  # always the same, so that the next try clears away one that a crash left


def restore(root: Path, snapshots: Snapshots, changes: list[Change]) -> list[Change]:
    """Makes each change whose path still holds the bytes expected, and returns those that are now in place.

    So it only ever overwrites what a snapshot holds, and a restore that a crash cut short is simply run again.
    """
    in_order = sorted(changes, key=lambda change: change.new is not None)  # deletions make room
    done = [change for change in in_order if _make(root, snapshots, change)]
    emptied = {folder for change in done if change.new is None for folder in folders_of(change.path)}
    for folder in sorted(emptied, reverse=True):  # only now, so that one which was filled again keeps its mode
        if all(is_folder(root / above) for above in folders_of(folder)):
            with suppress(OSError):
                (root / folder).rmdir()
    return done


def write_atomically(path: Path, chunks: Iterable[bytes], mode: int | None) -> None:
    """Writes so that readers see the old file or the new, also after a power cut. With no mode, the umask decides."""
    with _draft_of(path) as draft:
        _fill(draft, chunks, mode, like=path)
        draft.replace(path)


def _make(root: Path, snapshots: Snapshots, change: Change) -> bool:
    path, folders = root / change.path, [root / folder for folder in folders_of(change.path)]
    if not is_reachable(root, change.path):
        return change.new is None
    if (found := _on_disk(path)) != change.old:
        return found == change.new
    with ExitStack() as stack:
        for folder in filter(is_folder, [root, *folders]):
            stack.enter_context(_writable(folder))
        if change.new:
            return _replace(path, snapshots, change.old, change.new)
        path.unlink(missing_ok=True)
    return True


def _replace(path: Path, snapshots: Snapshots, old: Node | None, new: Node) -> bool:
    if is_folder(path) and not _clear_away(path):
        return False
    path.parent.mkdir(parents=True, exist_ok=True)
    with _draft_of(path) as draft:
        if new.is_link:
            draft.symlink_to(snapshots.link_target(new))
        else:
            _fill(draft, snapshots.objects.read(new.sha), new.mode, like=path)
        if _on_disk(path) != old:  # a person saved it while the draft was written
            return False
        draft.replace(path)
    return True


def _on_disk(path: Path) -> Node | None:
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


def is_folder(path: Path) -> bool:
    """Whether it is a folder itself, and no link to one."""
    return path.is_dir() and not path.is_symlink()


def is_reachable(root: Path, path: str) -> bool:
    """Whether no file or symlink stands in the place of a folder above the path. Missing folders can be made."""
    above = (root / folder for folder in folders_of(path))
    return all(is_folder(folder) or not os.path.lexists(folder) for folder in above)


@contextmanager
def _writable(folder: Path) -> Generator[None]:
    """Makes a folder writable for the block, so that a command cannot keep its change by making that read-only."""
    if os.access(folder, os.W_OK) or (status := folder.stat()).st_uid != os.geteuid():
        yield
        return
    folder.chmod(status.st_mode | stat.S_IWUSR)
    try:
        yield
    finally:
        with suppress(FileNotFoundError):
            folder.chmod(status.st_mode)


@contextmanager
def _draft_of(path: Path) -> Generator[Path]:
    draft = path.with_name(f"{DRAFT}-" if path.name == DRAFT else DRAFT)
    draft.unlink(missing_ok=True)
    try:
        yield draft
    finally:
        draft.unlink(missing_ok=True)


def _fill(draft: Path, chunks: Iterable[bytes], mode: int | None, *, like: Path) -> None:
    with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, 0o666 if mode is None else 0o600)) as file:
        file.writelines(chunks)
        file.flush()
        with suppress(OSError):  # root, as in a container, keeps the file its owner's
            os.fchown(file.fileno(), (owned := like.lstat()).st_uid, owned.st_gid)
        if mode is not None:
            os.fchmod(file.fileno(), stat.S_IMODE(mode))
        os.fsync(file.fileno())

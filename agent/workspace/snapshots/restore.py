"""The one function that puts files back, for undo, approval, wrap-up, trial runs and rewind alike."""

from __future__ import annotations

import os
import secrets
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from .store import Change, Node, Snapshots


def restore(root: Path, snapshots: Snapshots, current: str, changes: list[Change]) -> list[Change]:
    """Makes each change whose path, in the snapshot just taken, still holds the bytes expected. Returns those now in place.

    Run twice it does the same as once, so a restore that a crash cut short is simply run again.
    """
    done: list[Change] = []
    for change in sorted(changes, key=lambda change: change.new is not None):  # deletions first: they make room
        found = snapshots.find(current, change.path)
        if found == change.new or (found == change.old and _make(root, snapshots, change)):
            done.append(change)
    return done


def write_atomically(path: Path, chunks: Iterable[bytes], mode: int | None) -> None:
    """Readers see the old file or the new one. With no mode, the umask decides."""
    draft = _draft_beside(path)
    try:
        with draft.open("xb") as file:
            if mode is not None:
                os.fchmod(file.fileno(), stat.S_IMODE(mode))
            file.writelines(chunks)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _make(root: Path, snapshots: Snapshots, change: Change) -> bool:
    path = root / change.path
    folders = [folder for folder in path.parents if folder.is_relative_to(root) and folder != root]
    if any(folder.is_symlink() or folder.is_file() for folder in folders):
        return False
    if change.new is None:
        path.unlink(missing_ok=True)
        with suppress(OSError):
            for folder in folders:
                folder.rmdir()
        return True
    if path.is_dir() and not path.is_symlink() and not _remove_if_empty(path):
        return False
    path.parent.mkdir(parents=True, exist_ok=True)
    _write(path, snapshots, change.new)
    return True


def _write(path: Path, snapshots: Snapshots, node: Node) -> None:
    if stat.S_ISLNK(node.mode):
        draft = _draft_beside(path)
        draft.symlink_to(os.fsdecode(b"".join(snapshots.chunks(node.sha))))
        draft.replace(path)
    else:
        write_atomically(path, snapshots.chunks(node.sha), node.mode)


def _remove_if_empty(folder: Path) -> bool:
    with suppress(OSError):
        for inner, _, _ in os.walk(folder, topdown=False):
            Path(inner).rmdir()
    return not folder.exists()


def _draft_beside(path: Path) -> Path:
    return path.with_name(f".goalkeep-{secrets.token_hex(4)}")

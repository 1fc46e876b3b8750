"""Overlay layers: folders that hold only how a command's view differs from what lies beneath them."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ..files.path_classes import folders_of, topmost
from ..files.snapshots import Change, Snapshots
from ..files.snapshots.overlay import is_opaque, is_whiteout, make_whiteout, remove_marks
from ..files.snapshots.restore import is_folder, is_reachable, restore
from .folders import remove_path, remove_tree

_NOWHERE = Path(os.devnull, "nothing")


@dataclass(frozen=True)
class Layer:
    folder: Path

    @property
    def files(self) -> Path:
        return self.folder / "files"

    @property
    def work(self) -> Path:
        """The kernel's own folder, which it needs beside a layer that is written to."""
        return self.folder / "work"

    def create(self) -> Layer:
        for folder in (self.files, self.work):
            folder.mkdir(parents=True, exist_ok=True)
        return self

    def emptied(self) -> Layer:
        self.remove()
        return self.create()

    def remove(self) -> None:
        remove_tree(self.folder)

    def cover(self, snapshots: Snapshots, changes: list[Change], hidden: Iterable[str]) -> None:
        """Makes an empty layer show the new side of each change, and none of the `hidden` paths."""
        shown = [Change(change.path, None, change.new) for change in changes if change.new]
        restore(self.files, snapshots, shown)
        files = {change.path for change in shown}
        self.hide(path for path in hidden if files.isdisjoint(folders_of(path)))

    def hide(self, paths: Iterable[str]) -> None:
        """Hides these paths of the layers beneath, where this one has nothing of its own."""
        for path in (self.files / name for name in topmost(paths)):
            if not os.path.lexists(path):
                path.parent.mkdir(parents=True, exist_ok=True)
                make_whiteout(path)


class Stack(NamedTuple):
    """Folders laid over each other at a mount point."""

    at: Path
    layers: tuple[Path, ...]  # the lowest first
    writes: Layer | None = None  # with none, writes seem to work and are thrown away


def find_in(layers: Sequence[Path], path: str) -> Path:
    """The file on disk that a stack shows at a path, or one that does not exist. No link is followed on the way."""
    for layer in reversed(layers):
        hides_the_rest = False
        for part in (layer / name for name in (*folders_of(path), path)):
            if not os.path.lexists(part):
                break
            if part == layer / path or not is_folder(part):
                return part if part == layer / path and not is_whiteout(part) else _NOWHERE
            hides_the_rest |= is_opaque(part)
        if hides_the_rest:
            break
    return _NOWHERE


def drop_shadowing(upper: Path, lower: Path) -> None:
    """Deletes from one layer all that would hide something of another."""
    for name in (entry.name for entry in lower.iterdir()) if is_folder(upper) else ():
        if all(is_folder(layer / name) and not is_opaque(layer / name) for layer in (upper, lower)):
            drop_shadowing(upper / name, lower / name)
        else:
            with suppress(OSError):  # a command may have made its folder read-only
                remove_path(upper / name)


def merge(source: Path, target: Path, paths: Iterable[str]) -> None:
    """Moves these paths from a layer into a folder. They are caches, so one that cannot be moved is left out."""
    for path in paths:
        if is_reachable(target, path):
            with suppress(OSError):
                (target / path).parent.mkdir(parents=True, exist_ok=True)
                _merge(source / path, target / path)


def empty_folders(top: Path) -> list[str]:
    """The empty folders below `top`, which no snapshot can hold."""
    found = (Path(folder) for folder, folders, files in os.walk(top) if not folders and not files)
    return [str(folder.relative_to(top)) for folder in found if folder != top]


def _merge(source: Path, target: Path) -> None:
    if is_folder(source) and is_folder(target) and not is_opaque(source):
        for entry in source.iterdir():
            _merge(entry, target / entry.name)
        return
    is_deletion = is_whiteout(source)
    remove_path(target)
    if not is_deletion:
        remove_marks(source)
        shutil.move(source, target)  # it keeps modification times, which builds go by

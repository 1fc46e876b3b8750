"""Overlay layers: folders that hold only how a command's view of a large folder differs from what lies beneath."""

from __future__ import annotations

import os
import stat
import time
from collections.abc import Generator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from ..files.disk import is_folder, remove_path
from ..paths import folders_of

_NOWHERE = Path(os.devnull, "nothing")
_CLOCK_TICK = 0.02  # seconds, by which a file's time may lag behind the clock


class Layer(NamedTuple):
    """A layer that is written to."""

    files: Path
    work: Path  # the kernel's own folder, which it needs on the same disk

    def create(self) -> Layer:
        self.files.mkdir(parents=True, exist_ok=True)
        self.work.mkdir(parents=True, exist_ok=True)
        return self


class Stack(NamedTuple):
    """Folders laid over each other at a mount point."""

    at: Path
    layers: tuple[Path, ...]  # the lowest first
    writes: Layer | None = None  # with none, writes seem to work and are thrown away


def hide(layer: Path, name: str) -> None:
    """Makes a layer hide one entry of the layers beneath."""
    layer.mkdir(parents=True, exist_ok=True)
    with suppress(FileExistsError):
        os.mknod(layer / name, stat.S_IFCHR, 0)


def find_in(layers: Sequence[Path], path: str) -> Path:
    """The file on disk that a stack shows at a path, or one that does not exist. No link is followed on the way."""
    for layer in reversed(layers):
        hides_the_rest = False
        for folder in folders_of(path):
            if not os.path.lexists(layer / folder):
                break
            if not is_folder(layer / folder):
                return _NOWHERE
            hides_the_rest |= _is_opaque(layer / folder)
        if os.path.lexists(layer / path):
            return _NOWHERE if _is_whiteout(layer / path) else layer / path
        if hides_the_rest:
            break
    return _NOWHERE


def drop_shadowing(upper: Path, lower: Path) -> None:
    """Deletes from one layer all that would hide something of another."""
    if not is_folder(upper):
        return
    for entry in lower.iterdir():
        own = upper / entry.name
        if all(is_folder(folder) and not _is_opaque(folder) for folder in (own, entry)):
            drop_shadowing(own, entry)
        else:
            with suppress(OSError):  # a command may have made its folder read-only
                remove_path(own)


def _is_whiteout(path: Path) -> bool:
    """Whether an entry marks the same path of the layers beneath as deleted."""
    status = path.lstat()
    return stat.S_ISCHR(status.st_mode) and status.st_rdev == 0


def _is_opaque(folder: Path) -> bool:
    """Whether a folder was deleted and made again, so that nothing beneath it shows through."""
    with suppress(OSError):
        return os.getxattr(folder, "user.overlay.opaque") == b"y"
    return False


@contextmanager
def erasing_writes(top: Path) -> Generator[None]:
    """Stands in for a layer that is thrown away: after the block, deletes each file that was written during it.

    It is for the checks' tree, where a source is then restored from its snapshot, and a build is made again.
    """
    began = time.time_ns()
    time.sleep(_CLOCK_TICK)
    try:
        yield
    finally:
        remove_path(top / ".git")  # it is of no use in part, and is made afresh for the next command
        _erase_newer(top, began)


def _erase_newer(folder: Path, moment: int) -> None:
    if not os.access(folder, os.R_OK | os.W_OK | os.X_OK):
        folder.chmod(0o700)
    for path in list(folder.iterdir()):
        is_newer = path.lstat().st_ctime_ns > moment
        if is_folder(path):
            _erase_newer(path, moment)
            if is_newer and not any(path.iterdir()):
                path.rmdir()
        elif is_newer:
            path.unlink()

"""How a layer of an overlay file system marks what is deleted from the layers beneath it."""

from __future__ import annotations

import os
import stat
from contextlib import suppress
from pathlib import Path

_MARKS = "user.overlay."


def make_whiteout(path: Path) -> None:
    """Hides the same path in the layers beneath."""
    os.mknod(path, stat.S_IFCHR, 0)


def is_whiteout(path: Path | str) -> bool:
    status = os.lstat(path)
    return stat.S_ISCHR(status.st_mode) and status.st_rdev == 0


def is_opaque(folder: Path | str) -> bool:
    """Whether a folder was deleted and made again, so that nothing beneath it shows through."""
    with suppress(OSError):
        return os.getxattr(folder, f"{_MARKS}opaque") == b"y"
    return False


def remove_marks(path: Path) -> None:
    """Makes a plain file or folder of one that leaves its layer."""
    with suppress(OSError):
        for name in os.listxattr(path, follow_symlinks=False):
            if name.startswith(_MARKS):
                os.removexattr(path, name, follow_symlinks=False)

"""Folders that commands write in, and that start afresh for each."""

from __future__ import annotations

import os
import shutil
from contextlib import suppress
from pathlib import Path


def remove_tree(folder: Path) -> None:
    """Also where a command left folders that it may not write in, as Go's module cache and many tests do."""
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():
        folder.chmod(0o700)
        for inner, names, _ in os.walk(folder):
            for path in (path for name in names if not (path := Path(inner, name)).is_symlink()):
                with suppress(OSError):
                    path.chmod(0o700)
        shutil.rmtree(folder)


def make_stand_in(folder: Path, home: Path, reachable: list[Path]) -> None:
    """A home folder that holds only links to what may be reached in the real one.

    Tools do without a dotfile that is missing, but many fail on one that is there and cannot be read.
    """
    remove_tree(folder)
    folder.mkdir()
    inside = {path for path in reachable if home in path.parents}
    for path in (path for path in inside if inside.isdisjoint(path.parents)):
        link = folder / path.relative_to(home)
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(path)

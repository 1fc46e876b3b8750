"""Makes and removes the folders outside the workspace that commands write in."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Generator
from contextlib import contextmanager, suppress
from pathlib import Path


def remove_tree(folder: Path) -> None:
    """Removes a folder, also if it holds read-only folders, as Go's module cache and many tests leave."""
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():
        folder.chmod(0o700)
        for inner, names, _ in os.walk(folder):
            for path in (path for name in names if not (path := Path(inner, name)).is_symlink()):
                with suppress(OSError):
                    path.chmod(0o700)
        shutil.rmtree(folder)


def make_stand_in(folder: Path, home: Path, reachable: list[Path]) -> None:
    """Makes a fresh home folder that holds only links to what may be reached in the real one.

    Tools do without a dotfile that is missing, but many fail on one that is there and cannot be read.
    """
    remove_tree(folder)
    folder.mkdir()
    inside = {path for path in reachable if home in path.parents}
    for path in (path for path in inside if inside.isdisjoint(path.parents)):
        link = folder / path.relative_to(home)
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(path)


@contextmanager
def short_tmp(tmp: Path, *, lasting: bool) -> Generator[Path]:
    """Gives a command a temporary folder with a short path, since a Unix socket's has room for about 100 bytes.

    It is a link to `tmp` if what the command leaves there must last, and otherwise a new folder.
    """
    if not os.access("/tmp", os.W_OK):
        yield tmp
        return
    folder = Path(tempfile.mkdtemp(prefix="gk-", dir="/tmp"))
    try:
        if lasting:
            (folder / "t").symlink_to(tmp)
        yield folder / "t" if lasting else folder
    finally:
        remove_tree(folder)

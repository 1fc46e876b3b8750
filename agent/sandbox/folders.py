"""Makes, copies and removes the folders that commands write in."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Generator
from contextlib import contextmanager, suppress
from pathlib import Path

from ...store.errors import UserError
from ...store.git import complaint
from ..files.snapshots.restore import is_folder

# Each clones the files where the disk can, and copies them where it cannot.
_CLONE = ("cp", "-Rpc") if sys.platform == "darwin" else ("cp", "-a", "--reflink=auto")


def clone_tree(source: Path, target: Path) -> None:
    """Copies a folder with its times and modes. `target` must not exist."""
    target.parent.mkdir(parents=True, exist_ok=True)
    done = subprocess.run([*_CLONE, source, target], stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode:
        raise UserError(f"{source} could not be copied for the run: {complaint(done)}")


def remove_path(path: Path) -> None:
    """Removes a folder, a file or a symlink, if there is one."""
    if is_folder(path):
        remove_tree(path)
    else:
        path.unlink(missing_ok=True)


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


def make_fake_home(folder: Path, home: Path, reachable: list[Path]) -> None:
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

"""Writes, copies and removes files and folders. Nothing here follows a symlink, which a command may have planted."""

import os
import shutil
import stat
import subprocess
import sys
from collections.abc import Generator, Iterable
from contextlib import contextmanager, suppress
from pathlib import Path

from ...store.errors import UserError
from ...store.git import complaint
from ..paths import folders_of

DRAFT = ".goalkeep-draft"  # always the same, so that the next try clears away one that a crash left

# Each clones the files where the disk can, and copies them where it cannot.
_CLONE = ("cp", "-Rpc") if sys.platform == "darwin" else ("cp", "-a", "--reflink=auto")


def is_folder(path: Path) -> bool:
    """Whether it is a folder itself, and no link to one."""
    return path.is_dir() and not path.is_symlink()


def is_reachable(root: Path, path: str) -> bool:
    """Whether no file or symlink stands in the place of a folder above the path. Missing folders can be made."""
    above = (root / folder for folder in folders_of(path))
    return all(is_folder(folder) or not os.path.lexists(folder) for folder in above)


def make_folder(root: Path, path: str) -> bool:
    """Makes a folder below `root`, unless a file or a symlink is in the way. Says whether it is there now."""
    if not is_reachable(root, f"{path}/"):
        return False
    (root / path).mkdir(parents=True, exist_ok=True)
    return True


def write_atomically(path: Path, chunks: Iterable[bytes], mode: int | None) -> None:
    """Writes so that readers see the old file or the new, also after a power cut. With no mode, the umask decides."""
    with draft_of(path) as draft:
        fill_draft(draft, chunks, mode, like=path, durable=True)
        draft.replace(path)


@contextmanager
def draft_of(path: Path) -> Generator[Path]:
    draft = path.with_name(f"{DRAFT}-" if path.name == DRAFT else DRAFT)
    draft.unlink(missing_ok=True)
    try:
        yield draft
    finally:
        draft.unlink(missing_ok=True)


def fill_draft(draft: Path, chunks: Iterable[bytes], mode: int | None, *, like: Path, durable: bool) -> None:
    first_mode = 0o666 if mode is None else 0o600
    with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, first_mode)) as file:
        file.writelines(chunks)
        file.flush()
        with suppress(OSError):  # root, as in a container, keeps the file its owner's
            owned = like.lstat()
            os.fchown(file.fileno(), owned.st_uid, owned.st_gid)
        if mode is not None:
            os.fchmod(file.fileno(), stat.S_IMODE(mode))
        if durable:
            os.fsync(file.fileno())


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
    if not folder.exists():
        return
    folder.chmod(0o700)
    for parent, names, _ in os.walk(folder):
        for name in names:
            if not Path(parent, name).is_symlink():
                with suppress(OSError):
                    Path(parent, name).chmod(0o700)
    shutil.rmtree(folder)

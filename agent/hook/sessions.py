"""What the hook remembers of an agent's session. It is kept beside the log, which a quick answer never opens."""

from __future__ import annotations

import hashlib
import json
import math
import shutil
import time
from collections.abc import Generator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from ...store.git import Git
from ...store.home import Home
from ...store.log.locks import Lock
from ..files.branches.finished import Base, touched_since
from ..files.disk import remove_tree, write_atomically
from ..files.secrets import SecretFinder
from ..files.snapshots.limits import check_size
from ..files.snapshots.restore import on_disk

KEPT_SECONDS = 30 * 86_400  # after its last event
_RECORD = "session.json"


@dataclass
class Session:
    home: str  # its own folder, with a copy of each file that was uncommitted at its start
    folder: str  # where the agent was started
    checkout: str
    commit: str
    uncommitted: list[str]
    judged: str = ""  # a digest of the files and the options that `message` is about
    message: str = ""
    is_refuted: bool = False
    failures: int = 0  # in a row
    run: str = ""

    @classmethod
    def begin(cls, home: Path, folder: Path, git: Git, commit: str) -> Session:
        secrets = SecretFinder(git.folder)
        uncommitted = [path for path in touched_since(git, Base(commit)) if not secrets.is_secret(path)]
        session = cls(str(home), str(folder), str(git.folder), commit, uncommitted)
        remove_tree(home)
        home.mkdir(mode=0o700, parents=True)
        for path, kept in session.base.uncommitted.items():
            file = git.folder / path
            if file.is_symlink() or file.is_file():
                check_size(path, file.lstat().st_size)
                shutil.copy(file, kept, follow_symlinks=False)
        return session

    @classmethod
    def load(cls, home: Path) -> Session | None:
        with suppress(FileNotFoundError):
            return cls(**json.loads((home / _RECORD).read_bytes()))
        return None

    def save(self) -> None:
        write_atomically(Path(self.home, _RECORD), [json.dumps(asdict(self)).encode()], None)

    @property
    def base(self) -> Base:
        return Base(self.commit, {path: Path(self.home, str(n)) for n, path in enumerate(self.uncommitted)})

    def digest(self, options: object) -> str:
        """Of the files as they are now. Staging or committing them leaves it the same."""
        files = {path: _version(Path(self.checkout, path)) for path in touched_since(Git(self.checkout), self.base)}
        return hashlib.sha256(ascii((files, options)).encode()).hexdigest()


@contextmanager
def session_lock(home: Path) -> Generator[None]:
    """The hook may be in both the user's and the project's settings, and the agent then runs the two at once."""
    lock = Lock(home / "lock")
    lock.acquire(timeout=math.inf)
    try:
        yield
    finally:
        lock.release()


def remove_old_sessions(home: Home) -> None:
    for folder in home.sessions.iterdir():
        with suppress(OSError):  # another session's hook may be at it too
            if time.time() - folder.stat().st_mtime > KEPT_SECONDS:
                remove_tree(folder)


def _version(file: Path) -> object:
    with suppress(NotADirectoryError):
        return on_disk(file)
    return None

"""Notices changes to the paths that no snapshot holds and that the sandbox cannot guard."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ..files.path_classes import CACHE_FOLDERS
from ..files.snapshots.restore import write_atomically
from .redaction import is_readable_file

_SCRATCH = CACHE_FOLDERS | {".cache", ".lock", ".tmp"}  # written by tools that merely use a dependency folder


class UnguardedPaths:
    def __init__(self, root: Path, contents: list[Path], places: list[Path], secrets: list[Path], safe: Path) -> None:
        """Watches all under `contents`, and that `places` stay where they are. It copies the secrets to `safe`."""
        self._root, self._contents, self._places = root, contents, places
        self._copies = {path: _keep_copy(path, safe) for path in secrets if path in contents and is_readable_file(path)}
        self._before = self._look()

    def changed(self) -> list[str]:
        changed = [path for path, fingerprint in self._look().items() if fingerprint != self._before[path]]
        notes = {path: f" (a copy is in {copy})" for path, copy in self._copies.items()}
        return [os.path.relpath(path, self._root) + notes.get(path, "") for path in changed]

    def _look(self) -> dict[Path, object]:
        fingerprints: dict[Path, object] = {path: os.path.lexists(path) for path in self._places}
        return fingerprints | {path: sum(map(hash, _changes_under(str(path)))) for path in self._contents}


def _keep_copy(secret: Path, safe: Path) -> Path:
    data = secret.read_bytes()
    copy = safe / f"{hashlib.sha256(data).hexdigest()[:6]}{secret.name}"
    if not copy.exists():
        safe.mkdir(mode=0o700, exist_ok=True)
        write_atomically(copy, [data], 0o600)
    return copy


def _changes_under(path: str) -> Iterator[tuple[str, int]]:
    """Each file with the time of its last change, which no program can set."""
    waiting = [path] if os.path.isdir(path) else []
    with suppress(OSError):
        yield path, 0 if waiting else os.stat(path).st_ctime_ns
    while waiting:
        with suppress(OSError), os.scandir(waiting.pop()) as listing:
            for entry in (entry for entry in listing if entry.name not in _SCRATCH):
                if entry.is_dir(follow_symlinks=False):
                    waiting.append(entry.path)
                else:
                    yield entry.path, entry.stat(follow_symlinks=False).st_ctime_ns

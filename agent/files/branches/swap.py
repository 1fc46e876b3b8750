"""Moves the worker's ignored files and dependencies out of a private copy for a check, and the checks' own in.

A sandbox with layers hides them, and does not need this.
"""

from __future__ import annotations

import json
import os
from collections.abc import Generator, Iterable
from contextlib import contextmanager
from pathlib import Path

from ...sandbox.folders import remove_path, remove_tree
from ..path_classes import folders_of, topmost
from ..snapshots.restore import is_reachable, write_atomically


class Swap:
    """Its paths are from the top of the copy. Each step is a rename, so one that a crash cut short can be undone."""

    def __init__(self, copy: Path, folder: Path) -> None:
        self._copy, self._parked, self.kept = copy, folder / "workers", folder / "checks"
        self._kept_list, self._open_list = folder / "checks.json", folder / "open.json"
        self._unfinished = folder / "unfinished.json"

    def open(self, hidden: Iterable[str]) -> list[str]:
        """Moves these paths of the worker out of the copy, and the checks' own in. Returns all that it moved out."""
        paths = {path: os.path.lexists(self._copy / path) for path in topmost([*hidden, *self._kept_paths()])}
        paths = {path: existed for path, existed in paths.items() if self._is_reachable(path)}
        self._write(self._open_list, paths)
        for path in paths:
            _rename(self._copy / path, self._parked / path)
        for path in filter(self._is_reachable, self._kept_paths()):
            _rename(self.kept / path, self._copy / path)
        return list(paths)

    def close(self) -> None:
        """Puts the worker's paths back, if they are out."""
        if not self._open_list.exists():
            return
        if self._unfinished.exists():
            remove_path(self._copy / json.loads(self._unfinished.read_bytes()))
            self._unfinished.unlink()
        paths: dict[str, bool] = json.loads(self._open_list.read_bytes())
        for path, existed in paths.items():
            if os.path.lexists(self._parked / path) or not existed:
                self._give_back(path)
        self._open_list.unlink()
        remove_tree(self._parked)

    @contextmanager
    def filling(self, path: str) -> Generator[None]:
        """Marks one of the checks' folders as half made during the block, so that `close` deletes it after a crash."""
        self._write(self._unfinished, path)
        yield
        self._unfinished.unlink()

    def keep(self, paths: Iterable[str]) -> None:
        """Moves these out of the copy, to be the checks' own from now on."""
        self.reserve(paths := list(paths))
        for path in paths:
            self._keep(path)

    def reserve(self, paths: Iterable[str]) -> None:
        """Notes that whatever the checks have at these paths is to be kept for them."""
        if (wanted := topmost([*self._kept_paths(), *paths])) != tuple(self._kept_paths()):
            self._write(self._kept_list, wanted)

    def _give_back(self, path: str) -> None:
        for kept in self._kept_paths():
            if path in (kept, *folders_of(kept)) and not os.path.lexists(self.kept / kept):
                self._keep(kept)
        if self._is_reachable(path):
            remove_path(self._copy / path)
            _rename(self._parked / path, self._copy / path)

    def _keep(self, path: str) -> None:
        if self._is_reachable(path) and not (self._copy / path).is_symlink():
            remove_path(self.kept / path)
            _rename(self._copy / path, self.kept / path)

    def _is_reachable(self, path: str) -> bool:
        return is_reachable(self._copy, path)

    def _kept_paths(self) -> list[str]:
        return json.loads(self._kept_list.read_bytes()) if self._kept_list.exists() else []

    def _write(self, file: Path, value: object) -> None:
        file.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(file, [json.dumps(value).encode()], None)


def _rename(source: Path, target: Path) -> None:
    if os.path.lexists(source):
        target.parent.mkdir(parents=True, exist_ok=True)
        source.rename(target)

"""Finds a folder's dependencies, caches, large ignored paths, repositories and secrets, which no snapshot holds."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ....store.records import Layout
from ...paths import is_within, topmost
from ..path_classes import BUILD_OUTPUT, CACHE_FOLDERS, DEPENDENCY_FOLDERS, DEPENDENCY_MARKS
from .limits import check_count, check_depth, check_size

LARGE_BYTES = 50_000_000
LARGE_FILES = 50_000


def survey(root: Path, is_ignored: Callable[[str], bool], secrets_among: Callable[[list[str]], list[str]]) -> Layout:
    """The layout of a folder as it is found. Refuses one past the limits before any file is read."""
    found = _Survey(root, is_ignored)
    found.measure_folder("")
    large = topmost(found.large_ignored)

    def outside_those(paths: list[str]) -> list[str]:
        return [path for path in paths if not is_within(path, large)]

    # A large build is a cache and starts empty, since it could look newer than its sources.
    builds = [path for path in large if BUILD_OUTPUT.matches(path)]
    return Layout(
        dependencies=topmost(outside_those(found.dependencies)),
        caches=topmost([*outside_those(found.caches), *builds]),
        large_ignored=tuple(path for path in large if path not in builds),
        repositories=topmost(outside_those(found.repositories)),
        secrets=tuple(secrets_among(outside_those(found.files))),
    )


def is_dependency(path: str) -> bool:
    if os.path.basename(path) in DEPENDENCY_FOLDERS:
        return os.path.isdir(path)
    return any(os.access(f"{path}/{mark}", os.F_OK) for mark in DEPENDENCY_MARKS)


def is_tagged_cache(folder: str) -> bool:
    return os.access(f"{folder}/CACHEDIR.TAG", os.F_OK)


@dataclass
class _Totals:
    size: int = 0
    files: int = 0
    held: int = 0  # the files that a snapshot would hold


class _Survey:
    def __init__(self, root: Path, is_ignored: Callable[[str], bool]) -> None:
        self._root = root
        self._is_ignored = is_ignored
        self.dependencies: list[str] = []
        self.caches: list[str] = []
        self.large_ignored: list[str] = []
        self.repositories: list[str] = []
        self.files: list[str] = []  # the others

    def measure_folder(self, path: str) -> _Totals:
        """Adds up a folder. It stops as soon as the folder proves to be large and ignored, or past the limit."""
        prefix = path and f"{path}/"
        check_depth(prefix)
        total = _Totals()
        may_be_left_out = bool(path)
        with os.scandir(f"{self._root}/{prefix}") as listing:
            for entry in listing:
                self._add(total, entry, prefix + entry.name)
                if may_be_left_out and (total.size > LARGE_BYTES or total.files > LARGE_FILES):
                    if self._leave_out_if_ignored(path):
                        return _Totals(total.size, total.files)
                    may_be_left_out = False
                check_count(total.held)
        return total

    def _add(self, total: _Totals, entry: os.DirEntry[str], path: str) -> None:
        is_folder = entry.is_dir(follow_symlinks=False)
        is_link = entry.is_symlink()
        needed = os.R_OK | os.X_OK if is_folder else os.R_OK
        if entry.name == ".git":
            self.repositories.append(path)
        elif is_folder and entry.name in CACHE_FOLDERS:
            pass
        elif (is_folder or is_link) and is_dependency(entry.path):
            self.dependencies.append(path)
        elif not is_link and not os.access(entry.path, needed):
            self.large_ignored.append(path)  # what cannot be read cannot be copied either
        elif is_folder and is_tagged_cache(entry.path):
            self.caches.append(path)
        elif is_folder:
            inner = self.measure_folder(path)
            total.size += inner.size
            total.files += inner.files
            total.held += inner.held
        else:
            size = entry.stat(follow_symlinks=False).st_size
            total.size += size
            total.files += 1
            if size <= LARGE_BYTES or not self._leave_out_if_ignored(path):
                check_size(path, size)
                total.held += 1
                self.files.append(path)

    def _leave_out_if_ignored(self, path: str) -> bool:
        is_ignored = self._is_ignored(path)
        if is_ignored:
            self.large_ignored.append(path)
        return is_ignored

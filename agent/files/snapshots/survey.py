"""Finds a workspace's dependency folders, caches, ignored bulk and repositories, which no snapshot holds."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace

from ....store.records import Layout
from ..path_classes import CACHE_FOLDERS, DEPENDENCY_FOLDERS, is_within, topmost, with_folders
from .limits import check_count, check_depth, check_size
from .trees import Change, Snapshots

BULK_BYTES = 50_000_000
BULK_FILES = 50_000

_Weight = tuple[int, int, int]  # bytes, files, and how many of those files are not ignored bulk


class _Survey:
    def __init__(self, root: Path, snapshots: Snapshots) -> None:
        self._root, self._snapshots = root, snapshots
        self.dependencies: list[str] = []
        self.caches: list[str] = []
        self.large_ignored: list[str] = []
        self.repositories: list[str] = []

    def folder(self, path: str) -> _Weight:
        """Weighs a folder. It stops as soon as the folder proves to be bulk or past the limit."""
        prefix = path and f"{path}/"
        check_depth(prefix)
        size = files = policed = 0
        may_be_bulk = bool(path)
        with os.scandir(f"{self._root}/{prefix}") as listing:
            for entry in listing:
                weight = self._entry(entry, prefix + entry.name)
                size, files, policed = size + weight[0], files + weight[1], policed + weight[2]
                if may_be_bulk and (size > BULK_BYTES or files > BULK_FILES):
                    if self._is_bulk(path):
                        return size, files, 0
                    may_be_bulk = False
                check_count(policed)
        return size, files, policed

    def _entry(self, entry: os.DirEntry[str], path: str) -> _Weight:
        is_folder, is_link = entry.is_dir(follow_symlinks=False), entry.is_symlink()
        if entry.name == ".git":
            self.repositories.append(path)
        elif is_folder and entry.name in CACHE_FOLDERS:
            pass
        elif (is_folder or is_link) and is_dependency(entry.path):
            self.dependencies.append(path)
        elif not is_link and not os.access(entry.path, os.R_OK | (os.X_OK if is_folder else 0)):
            self.large_ignored.append(path)  # what cannot be read cannot be put back either
        elif is_folder and os.path.exists(f"{entry.path}/CACHEDIR.TAG"):
            self.caches.append(path)
        elif is_folder:
            return self.folder(path)
        else:
            size = entry.stat(follow_symlinks=False).st_size
            if size > BULK_BYTES and self._is_bulk(path):
                return size, 1, 0
            check_size(path, size)
            return size, 1, 1
        return 0, 0, 0

    def _is_bulk(self, heavy: str) -> bool:
        found = ignored(self._root, self._snapshots, [heavy])
        self.large_ignored += found
        return bool(found)


def survey(root: Path, snapshots: Snapshots) -> Layout:
    """The layout of a workspace as it is found. Refuses one past the limits before any file is read."""
    found = _Survey(root, snapshots)
    found.folder("")
    large_ignored = topmost(found.large_ignored)
    dependencies, caches, repositories = (
        topmost(path for path in paths if not is_within(path, large_ignored))
        for paths in (found.dependencies, found.caches, found.repositories)
    )
    return Layout(dependencies, caches, large_ignored, repositories)


def with_installed(layout: Layout, root: Path, snapshots: Snapshots, tree: str, changes: list[Change]) -> Layout:
    """Adds the dependency folders and repositories that a person, or a command they approved, has just made."""
    paths = with_folders(change.path for change in changes if change.new)
    made = [path for path in paths if not snapshots.lookup(tree, path)]
    dependencies = topmost([*layout.dependencies, *(path for path in made if is_dependency(f"{root}/{path}"))])
    repositories = [path for path in made if os.path.basename(path) == ".git" and not is_within(path, dependencies)]
    return replace(layout, dependencies=dependencies, repositories=topmost([*layout.repositories, *repositories]))


def with_caches(layout: Layout, paths: Iterable[str]) -> Layout:
    return replace(layout, caches=topmost([*layout.caches, *paths]))


def is_dependency(path: str) -> bool:
    is_named_so = os.path.basename(path) in DEPENDENCY_FOLDERS
    return os.path.isdir(path) if is_named_so else os.path.exists(f"{path}/pyvenv.cfg")


def ignored(root: Path, snapshots: Snapshots, paths: list[str]) -> list[str]:
    """Those of the paths that the workspace's .gitignore files list. A folder that is not there needs a last slash."""
    if not paths:
        return []
    git = snapshots.git("check-ignore", "--no-index", "--stdin", "-z", work_tree=root)
    listed, _ = git.communicate(b"\0".join(os.fsencode(f"./{path}") for path in paths))
    return [os.fsdecode(path).removeprefix("./") for path in listed.split(b"\0") if path]

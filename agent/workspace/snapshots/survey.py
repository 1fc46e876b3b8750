"""Sorts a workspace's paths into classes, at moments when the worker has had no hand in them."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from msgspec.structs import replace

from ....store.records import Layout
from ..names import CACHE_FOLDERS, DEPENDENCY_FOLDERS, is_within
from .scanner import MAX_FILES, check_limits
from .store import Change, Snapshots

BULK_BYTES = 50_000_000


@dataclass
class _Walk:
    dependencies: list[str] = field(default_factory=list[str])
    caches: list[str] = field(default_factory=list[str])
    repositories: list[str] = field(default_factory=list[str])
    unreadable: list[str] = field(default_factory=list[str])
    large: dict[str, tuple[int, int]] = field(default_factory=dict[str, tuple[int, int]])  # bytes, files

    def folder(self, root: str, prefix: str) -> tuple[int, int]:
        size = files = 0
        with os.scandir(f"{root}/{prefix}") as listing:
            for entry in list(listing):
                weight = self._entry(entry, root, prefix + entry.name)
                if weight[0] > BULK_BYTES or weight[1] > MAX_FILES // 2:
                    self.large[prefix + entry.name] = weight
                size, files = size + weight[0], files + weight[1]
        return size, files

    def _entry(self, entry: os.DirEntry[str], root: str, path: str) -> tuple[int, int]:
        is_folder = entry.is_dir(follow_symlinks=False)
        if entry.name == ".git":
            self.repositories.append(path)
        elif entry.name in CACHE_FOLDERS:
            pass
        elif entry.is_dir() and (entry.name in DEPENDENCY_FOLDERS or os.path.exists(f"{entry.path}/pyvenv.cfg")):
            self.dependencies.append(path)
        elif not entry.is_symlink() and not os.access(entry.path, os.R_OK | (os.X_OK if is_folder else 0)):
            self.unreadable.append(path)
        elif is_folder and os.path.exists(f"{entry.path}/CACHEDIR.TAG"):
            self.caches.append(path)
        else:
            return self.folder(root, path + "/") if is_folder else (entry.stat(follow_symlinks=False).st_size, 1)
        return 0, 0


def survey(root: Path, snapshots: Snapshots) -> Layout:
    """The layout of a workspace as it is found. Refuses one past the limits before any file is read."""
    walk = _Walk()
    _, files = walk.folder(str(root), "")
    bulk = _topmost(_ignored(root, snapshots, list(walk.large)))
    check_limits(files - sum(walk.large[path][1] for path in bulk), "", 0)
    for path, (size, _) in walk.large.items():
        if not is_within(path, bulk) and (root / path).is_file():
            check_limits(0, path, size)
    dependencies, caches, repositories = (
        tuple(sorted(path for path in paths if not is_within(path, bulk)))
        for paths in (walk.dependencies, walk.caches, walk.repositories)
    )
    return Layout(dependencies, caches, _topmost([*bulk, *walk.unreadable]), repositories)


def with_installed(layout: Layout, root: Path, snapshots: Snapshots, tree: str, changes: list[Change]) -> Layout:
    """Adds the dependency folders and repositories that a person, or a command they approved, has just made."""
    made = {
        folder
        for change in changes
        for folder in _folders_of(change.path)
        if change.new and not snapshots.holds_folder(tree, folder)
    }
    repositories = _topmost([folder for folder in made if PurePosixPath(folder).name == ".git"])
    dependencies = _topmost(
        [f for f in made if PurePosixPath(f).name in DEPENDENCY_FOLDERS or (root / f / "pyvenv.cfg").exists()]
    )
    return replace(
        layout,
        dependencies=_topmost([*layout.dependencies, *dependencies]),
        repositories=_topmost([*layout.repositories, *repositories]),
    )


def with_check_output(layout: Layout, root: Path, snapshots: Snapshots, tree: str, changes: list[Change]) -> Layout:
    """Frees what the checks made at the baseline, and the ignored files that they rewrote."""
    layout = with_installed(layout, root, snapshots, tree, changes)
    paths = [change.path for change in changes if not is_within(change.path, layout.dependencies + layout.repositories)]
    folders = {folder for path in paths for folder in _folders_of(path)}
    made = [folder for folder in folders if not snapshots.holds_folder(tree, folder)]
    made += [path for path in paths if not snapshots.find(tree, path)]
    return replace(layout, caches=_topmost([*layout.caches, *made, *_ignored(root, snapshots, [*folders, *paths])]))


def _ignored(root: Path, snapshots: Snapshots, paths: list[str]) -> list[str]:
    if not paths:
        return []
    git = snapshots.git("check-ignore", "--no-index", "--stdin", "-z", work_tree=root)
    listed, _ = git.communicate(b"\0".join(os.fsencode(f"./{path}") for path in paths))
    return [os.fsdecode(path).removeprefix("./") for path in listed.split(b"\0") if path]


def _folders_of(path: str) -> list[str]:
    return [path[:position] for position, character in enumerate(path) if character == "/"]


def _topmost(paths: list[str]) -> tuple[str, ...]:
    every = set(paths)
    return tuple(sorted(path for path in every if every.isdisjoint(_folders_of(path))))

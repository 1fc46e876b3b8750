"""What a private copy holds and its branch will not. No check sees it, so that what is proven is on the branch."""

from __future__ import annotations

import os
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from ....store import events as ev
from ....store.records import TreeDiff
from ..path_classes import is_within, with_folders
from ..snapshots import Change
from ..snapshots.survey import with_caches
from ..workspace import Workspace
from .inventory import Inventory, read_inventory
from .result import split_change, tracked_paths, workspace_prefix


class OffBranch:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._state = workspace, workspace.state
        self._asked: tuple[object, set[str]] = (None, set())  # what git was last asked about, and its answer

    def way_back(self) -> list[Change]:
        """The changes that give untracked, ignored files the bytes that they had at the start."""
        state, prefix = self._state, self._prefix
        changes = self._workspace.changes(TreeDiff(state.tree, state.start))
        untracked = frozenset(change.path for change in changes if not self._is_tracked(change.path))
        question = untracked, [change for change in changes if change.path.rpartition("/")[2] == ".gitignore"]
        if untracked and question != self._asked[0]:
            _, off = split_change(self._workspace.snapshots, state, self._copied.point, state.tree)
            self._asked = question, {path.removeprefix(prefix) for path in off}
        return [change for change in changes if change.path in untracked and change.path in self._asked[1]]

    def set_starting_times(self, top: Path, way_back: list[Change]) -> None:
        """Dates the files that `way_back` has put in `top`. An old build that looks new would not be made again."""
        for path in (change.path for change in way_back if change.new):
            with suppress(KeyError, OSError):
                modified = self._inventory.times[self._prefix + path]
                os.utime(top / path, ns=(modified, modified), follow_symlinks=False)

    def make_caches_of(self, written: list[Change], way_back: list[Change]) -> list[str]:
        """Makes caches of the untracked, ignored files among a check's writes, and returns their paths.

        Otherwise `way_back` would undo what the check built before the next check could use it.
        """
        workspace, hidden = self._workspace, {change.path for change in way_back}
        freed = [
            change
            for change in written
            if change.new and (change.path in hidden or self._was_ignored(change.path))
            if not workspace.policy.protection(change.path, existed=self._was_ignored(change.path))
        ]
        paths = [change.path for change in freed]
        workspace.log_layout(with_caches(workspace.layout, paths), freed)
        return paths

    def left_out(self) -> list[str]:
        """What the worker has made and no snapshot holds: caches, dependency folders and secrets."""
        layout, prefix = self._workspace.layout, self._prefix
        borrowed = (name for name in layout.dependencies if prefix + name in self._copied.borrowed)
        given = (*borrowed, *layout.large_ignored, *layout.repositories)
        paths = self._workspace.latest.left_out
        return [path for path in paths if not is_within(path, given) and prefix + path not in self._copied.secrets]

    def empty_folders(self, way_back: list[Change]) -> list[str]:
        """The folders that the worker has made or left with no file in them, which git cannot hold."""
        workspace, layout, lookup = self._workspace, self._workspace.layout, self._workspace.snapshots.lookup
        empty = [path for path in workspace.latest.empty_folders if not lookup(self._state.tree, path)]
        from_the_start = [path for path in empty if self.was_folder(path) and not lookup(self._state.start, path)]
        secrets = [path for path in workspace.latest.secrets if self._prefix + path in self._copied.secrets]
        put_back = [change.path for change in way_back if change.new]
        staying = [
            *from_the_start,
            *put_back,
            *secrets,
            *layout.dependencies,
            *layout.large_ignored,
            *layout.repositories,
        ]
        needed = with_folders(staying)
        return [path for path in empty if path not in needed]

    def was_folder(self, path: str) -> bool:
        """Whether the start had this folder, which may have been empty."""
        return self._prefix + path in self._inventory.folders

    def _was_ignored(self, path: str) -> bool:
        """Whether the start had this file, and its commit did not."""
        return bool(self._workspace.snapshots.find(self._state.start, path)) and not self._is_tracked(path)

    def _is_tracked(self, path: str) -> bool:
        return self._prefix + path in tracked_paths(self._copied.point)

    @property
    def _copied(self) -> ev.Copied:
        assert self._state.files.copied
        return self._state.files.copied

    @cached_property
    def _prefix(self) -> str:
        return workspace_prefix(self._state, self._copied.point)

    @cached_property
    def _inventory(self) -> Inventory:
        return read_inventory(self._workspace.snapshots, self._copied.point.tree)

"""What a private copy holds and its branch will not. No check sees it, so that what is proven is on the branch."""

from __future__ import annotations

from functools import cached_property

from ...store import events as ev
from ...store.records import Move
from ..workspace.path_classes import is_within
from ..workspace.snapshots import Change
from ..workspace.workspace import Workspace
from .manifest import read_manifest
from .result import split_change, tracked_paths


class OffBranch:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._state = workspace, workspace.state
        self._asked: tuple[object, set[str]] = (None, set())  # what git was last asked about, and its answer

    def way_back(self) -> list[Change]:
        """The changes that give untracked, ignored files the bytes that they had at the start."""
        state, prefix = self._state, self._prefix
        changes = self._workspace.changes(Move(state.tree, state.start))
        tracked = tracked_paths(self._copied.point) if changes else frozenset[str]()
        untracked = frozenset(change.path for change in changes if prefix + change.path not in tracked)
        question = untracked, [change for change in changes if change.path.rpartition("/")[2] == ".gitignore"]
        if untracked and question != self._asked[0]:
            _, off = split_change(self._workspace.snapshots, state, self._copied.point, state.tree)
            self._asked = question, {path.removeprefix(prefix) for path in off}
        return [change for change in changes if change.path in untracked and change.path in self._asked[1]]

    def left_out(self) -> list[str]:
        """What the worker has made and no snapshot holds: caches, dependency folders and secrets."""
        layout, prefix = self._workspace.layout, self._prefix
        borrowed = (name for name in layout.dependencies if prefix + name in self._copied.borrowed)
        given = (*borrowed, *layout.bulk, *layout.repositories)
        paths = self._workspace.latest.left_out
        return [path for path in paths if not is_within(path, given) and prefix + path not in self._copied.secrets]

    def was_folder(self, path: str) -> bool:
        """Whether the start had this folder, which may have been empty."""
        return self._prefix + path in self._folders

    @property
    def _copied(self) -> ev.Copied:
        assert self._state.files.copied
        return self._state.files.copied

    @cached_property
    def _prefix(self) -> str:
        return "".join(f"{part}/" for part in self._workspace.root.relative_to(self._workspace.location.copy).parts)

    @cached_property
    def _folders(self) -> set[str]:
        return set(read_manifest(self._workspace.snapshots, self._copied.point.tree).folders)

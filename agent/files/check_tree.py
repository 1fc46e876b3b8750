"""The trees that checks and probes run in, which hold a snapshot and nothing that the worker left beside it."""

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ..paths import is_within, with_folders
from .disk import is_folder, is_reachable, write_atomically
from .path_classes import MOVABLE_BUILD_MARKS, UNTRUSTED_CACHES
from .project import Project
from .snapshots import Change
from .snapshots.scope import Scope
from .tree import Tree


class CheckTree(Tree):
    """Holds exactly the snapshot that it was brought to, and what checks have built. All else goes at each `sync`."""

    def __init__(self, project: Project, home: Path) -> None:
        super().__init__(project, home)
        self.may_install = False
        self._judged = ""
        self._spared: set[str] = set()
        self._outputs_file = home / "outputs.json"
        self.outputs: set[str] = set()  # what checks have built, from the top. It lasts as long as the tree.
        with suppress(OSError, ValueError):
            self.outputs = set(json.loads(self._outputs_file.read_bytes()))

    def judge(self, snapshot: str) -> None:
        """Says which files the next commands are for. What was spared for other files goes at the next `sync`."""
        if snapshot != self._judged:
            self._judged = snapshot
            self._spared = set()

    def spare(self, paths: Iterable[str]) -> None:
        """Keeps these paths of the workspace for the other checks of the same files."""
        self._spared.update(self.project.prefix + path for path in paths)

    def holdable(self, changes: list[Change]) -> list[Change]:
        """The changes to paths of the workspace that a snapshot can hold."""
        scope = Scope.of(self.project.layout_inside, self.project.start)
        return [change for change in changes if change.new and scope.holds(self._snapshots, change.path, change.new)]

    def keep_outputs(self, paths: Iterable[str]) -> None:
        """Leaves these paths of the workspace to the checks from now on."""
        self._set_outputs(self.outputs | {self.project.prefix + path for path in paths})

    def sync(self, snapshot: str) -> None:
        inside = self.project.paths_inside(self.outputs)
        held = {path for path in inside if self._snapshots.lookup(snapshot, path)}
        now_sources = held - self.project.ignored(snapshot, held)
        self._set_outputs(self.outputs - {self.project.prefix + path for path in now_sources})
        super().sync(snapshot)
        self._add_what_no_snapshot_holds()
        for path in self.latest.left_out:
            if not self._may_stay(path):
                self._remove(path)
        self._remove_deleted_sources(snapshot)

    def move_builds_to(self, home: Path) -> None:
        """Begins a new tree with the builds that can move. Its first `sync` writes sources that are newer than they."""
        new = CheckTree(self.project, home)
        for name in {*self.outputs, *self.latest.left_out}:
            folder = self.top / name
            is_own = is_reachable(self.top, name) and is_folder(folder)
            if is_own and any((folder / mark).exists() for mark in MOVABLE_BUILD_MARKS):
                (new.top / name).parent.mkdir(parents=True, exist_ok=True)
                folder.rename(new.top / name)
                new._set_outputs(new.outputs | {name})

    def _remove_deleted_sources(self, snapshot: str) -> None:
        """In a folder that is left out, a scan sees only the files that it expects, and so none that should be gone."""
        project = self.project
        unseen = set(self.latest.left_out) - self.outputs
        for change in self._snapshots.changes(project.start or snapshot, snapshot):
            path = project.prefix + change.path
            if not change.new and is_within(path, unseen) and is_reachable(self.top, path):
                self._remove(path)

    def _may_stay(self, left_out: str) -> bool:
        return left_out.rpartition("/")[2] not in UNTRUSTED_CACHES

    def _scope(self, expected: str) -> Scope:
        left_out = frozenset({*self.project.layout.left_out, *self.outputs, *self._spared})
        folders = with_folders([*self._empty_folders, *left_out])
        return Scope(left_out, expected, may_install=False, only_known=True, folders=frozenset(folders))

    def _set_outputs(self, outputs: set[str]) -> None:
        if outputs != self.outputs:
            self.outputs = outputs
            write_atomically(self._outputs_file, [json.dumps(sorted(outputs)).encode()], None)


class ProbeTree(CheckTree):
    """Keeps no cache or build either, so that nothing which one command wrote is there for the next."""

    def sync(self, snapshot: str) -> None:
        super().sync(snapshot)
        self._add_what_no_snapshot_holds()  # again, since the emptied caches were just removed

    def _may_stay(self, left_out: str) -> bool:
        layout = self.project.layout
        shown_by_the_sandbox = (".git", *layout.dependencies, *layout.large_ignored, *layout.secrets)
        return is_within(left_out, shown_by_the_sandbox)

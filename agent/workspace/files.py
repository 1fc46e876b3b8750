"""A run's workspace: its snapshots, who changed what, and going back, all through the log."""

from __future__ import annotations

from collections.abc import Callable, Generator
from contextlib import contextmanager
from pathlib import Path

from ...store import events as ev
from ...store.journal import Journal
from ...store.records import Layout, Move, Purpose
from ...store.state import Checkpoint
from .names import is_within
from .policy.rules import Policy, keeps_every_line
from .snapshots.restore import restore
from .snapshots.scanner import Scan, Scanner
from .policy.scripts import guarded_paths
from .snapshots import Change, Snapshots
from .snapshots.survey import with_installed

Adoption = Callable[[Layout, Path, Snapshots, str, list[Change]], Layout]


class Workspace:
    def __init__(self, journal: Journal) -> None:
        self._journal, self._state = journal, journal.state
        self.root = Path(self._state.goal.workspace)
        self.snapshots = Snapshots(journal.log.home.snapshots(str(self.root)))
        self.latest = Scan()
        self._scanner = Scanner(str(self.root), self.snapshots)
        self._policy: Policy | None = None
        self._original = (("", 0), "")

    @property
    def layout(self) -> Layout:
        return self._state.layout or Layout()

    @property
    def policy(self) -> Policy:
        goal = self._state.goal
        if self._policy is None or self._policy.goal is not goal:
            self._policy = Policy(goal, guarded_paths(goal, self._state.goal_file, self._original_text))
        return self._policy

    @property
    def original(self) -> str:
        """The starting files with the changes that a person made or allowed."""
        key = self._state.start, len(self._state.accepted)
        if self._original[0] != key:
            tree = self._state.start
            for move in self._state.accepted:
                tree = self.snapshots.patched(tree, self.changes(move))
            self._original = key, tree
        return self._original[1]

    def changes(self, move: Move) -> list[Change]:
        return self.snapshots.changes(move.before, move.after)

    def snapshot(self, layout: Layout | None = None) -> str:
        self.latest = self._scanner.scan(layout or self.layout, git_is_read_only=self._state.sandbox == "bubblewrap")
        return self.latest.tree

    def snapshot_adopting(self, adopt: Adoption) -> str:
        """A snapshot after a trusted change, which may have made folders that are not to be policed."""
        state, tree = self._state, self.snapshot()
        if tree == state.tree:
            return tree
        layout = adopt(self.layout, self.root, self.snapshots, state.tree, self.changes(Move(state.tree, tree)))
        if layout == self.layout:
            return tree
        start, before = (self._without(old, layout.caches + layout.dependencies) for old in (state.start, state.tree))
        self._journal.append(ev.Surveyed(layout, start, before))
        return self.snapshot()

    def notice_edits(self) -> bool:
        """Logs whatever has changed since the last snapshot as the operator's."""
        after = self.snapshot_adopting(with_installed)
        if after == self._state.tree:
            return False
        move = Move(self._state.tree, after)
        self._journal.append(ev.OperatorEdited(move, self.snapshots.describe(self.changes(move))))
        return True

    def objection(self, change: Change, *, by_check: bool = False) -> str | None:
        original = self.snapshots.find(self.original, change.path)

        def only_adds() -> bool:
            old, new = self.snapshots.lines(original), self.snapshots.lines(change.new)
            return change.new is not None and old is not None and new is not None and keeps_every_line(old, new)

        return self.policy.objection(change.path, existed=original is not None, only_adds=only_adds, by_check=by_check)

    def restore(self, purpose: Purpose, move: Move) -> ev.Restored:
        intent = ev.Restoring(purpose, move)
        self._journal.append(intent)
        return self.carry_out(intent)

    def carry_out(self, intent: ev.Restoring) -> ev.Restored:
        wanted = self.changes(intent.move)
        done = restore(self.root, self.snapshots, self.snapshot(), wanted)
        paths = tuple(change.path for change in done)
        skipped = tuple(sorted({change.path for change in wanted}.difference(paths)))
        restored = ev.Restored(intent.purpose, self.snapshots.patched(self._state.tree, done), paths, skipped)
        self._journal.append(restored)
        return restored

    def way_back(self, checkpoint: Checkpoint, now: str) -> tuple[list[Change], list[str]]:
        """The changes that lead from `now` back to a checkpoint, and the paths left alone as the operator's."""
        edits = [*self._state.operator_edits[checkpoint.edits :], Move(self._state.tree, now)]
        theirs = {change.path for move in edits for change in self.changes(move)}
        changes = self.changes(Move(now, checkpoint.tree))
        return [c for c in changes if c.path not in theirs], [c.path for c in changes if c.path in theirs]

    def roll_back(self, purpose: Purpose, checkpoint: Checkpoint) -> ev.Restored:
        self.notice_edits()
        now = self._state.tree
        changes, _ = self.way_back(checkpoint, now)
        return self.restore(purpose, Move(now, self.snapshots.patched(now, changes)))

    @contextmanager
    def trial(self, changes: list[Change]) -> Generator[None]:
        """Other files stand in for a while. If the runner dies meanwhile, recovery puts the real ones back."""
        now = self._state.tree
        if changes:
            self.restore("trial", Move(now, self.snapshots.patched(now, changes)))
        try:
            yield
        finally:
            if displaced := self._state.displaced:
                self.restore("put_back", Move(displaced.after, displaced.before))

    def _without(self, tree: str, folders: tuple[str, ...]) -> str:
        gone = [Change(path, None, None) for path in self.snapshots.paths(tree) if is_within(path, folders)]
        return self.snapshots.patched(tree, gone)

    def _original_text(self, path: str) -> str | None:
        node = self.snapshots.find(self.original, path)
        return node and b"\n".join([*(self.snapshots.lines(node) or ()), b""]).decode(errors="replace")

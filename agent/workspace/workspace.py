"""A run's files: takes their snapshots, logs the operator's edits, and restores earlier states."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

from ...store import events as ev
from ...store.errors import UserError
from ...store.log.journal import Journal
from ...store.records import Layout, Move, Purpose
from ...store.state.files import Checkpoint
from ...store.text import some
from ..capabilities import capabilities
from .location import Location
from .policy.rules import Policy, Protection, keeps_every_line, strictest
from .policy.scripts import guarded_paths
from .snapshots import EMPTY_TREE, Change, Snapshots
from .snapshots.restore import restore
from .snapshots.scanner import Scan, Scanner
from .snapshots.survey import with_installed

LOOKS_TO_SETTLE = 100
PAID_LOOKS_TO_SETTLE = 5  # when each edit outdates an answer of the evaluator

T = TypeVar("T")


class _Original(NamedTuple):
    start: str
    moves: int  # how many of the accepted moves it holds
    tree: str


class Workspace:
    def __init__(self, journal: Journal) -> None:
        self._journal, self.state = journal, journal.state
        self._home = home = journal.log.home
        self.root = self.location.in_copy(Path(self.state.goal.workspace))  # on disk, which commands may not see it as
        self.snapshots = Snapshots(home.snapshots(self.state.project))
        is_private = self.location.is_private
        self.outputs_file = (
            home.run_folder(self.state.id) / "outputs" if is_private else home.outputs_file(str(self.root))
        )
        self.latest = Scan()
        self.unguarded: list[str] = []  # what commands changed beyond the snapshots' reach, until that is settled
        self._scanner = Scanner(str(self.root), self.snapshots)
        self._policy: Policy | None = None
        self._original = _Original("", 0, "")

    @property
    def location(self) -> Location:
        return Location.of(self._home, self.state)

    @property
    def root_as_seen(self) -> Path:
        """The folder that commands run in, by the path that they know."""
        return self.location.as_seen(self.root)

    @property
    def dependency_folders(self) -> list[Path]:
        """On a branch, also those elsewhere in the repository."""
        copied, copy = self.state.files.copied, self.location.copy
        hoisted = [copy / name for name in copied.layout.dependencies] if copied else []
        return sorted({*hoisted, *(self.root / name for name in self.layout.dependencies)})

    @property
    def layout(self) -> Layout:
        return self.state.files.layout or Layout()

    @property
    def policy(self) -> Policy:
        goal = self.state.goal
        if self._policy is None or self._policy.goal is not goal:
            guarded = guarded_paths(goal, self.state.goal_file, self._original_text)
            self._policy = Policy(goal, self._with_link_targets(guarded))
        return self._policy

    @property
    def original(self) -> str:
        """The starting files with the changes that a person made or allowed."""
        start, accepted = self.state.start, self.state.files.accepted
        _, moves, tree = self._original if self._original.start == start else (start, 0, start)
        for move in accepted[moves:]:
            tree = self.snapshots.patched(tree, self.changes(move))
        self._original = _Original(start, len(accepted), tree)
        return tree

    def changes(self, move: Move) -> list[Change]:
        return self.snapshots.changes(move.before, move.after)

    def snapshot(self, layout: Layout | None = None) -> str:
        start, sealed = self.state.start or EMPTY_TREE, capabilities(self.state.sandbox).mounts
        self.latest = self._scanner.scan(layout or self.layout, start, git_is_read_only=sealed)
        return self.latest.tree

    def snapshot_with_installed(self) -> str:
        """A snapshot after a trusted change, which may have made folders that are not to be policed."""
        before, tree = self.state.tree, self.snapshot()
        if tree == before:
            return tree
        changes = self.changes(Move(before, tree))
        return self.adopt(with_installed(self.layout, self.root, self.snapshots, before, changes))

    def adopt(self, layout: Layout, freed: Sequence[Change] = ()) -> str:
        """Logs a new layout, and takes a snapshot under it. Of the starting files, only the `freed` ones leave."""
        if layout == self.layout and not freed:
            return self.latest.tree
        dropped = [Change(change.path, change.old, None) for change in freed]
        start, before = (self.snapshots.patched(old, dropped) for old in (self.state.start, self.state.tree))
        self._journal.append(ev.Surveyed(layout, start, before))
        return self.snapshot()

    def notice_edits(self) -> bool:
        """Logs whatever has changed since the last snapshot as the operator's."""
        after = self.snapshot_with_installed()
        if after == self.state.tree:
            return False
        move = Move(self.state.tree, after)
        changes = self.changes(move)
        self._journal.append(ev.OperatorEdited(move, self.snapshots.describe(changes)))
        self._check_settles([change.path for change in changes])
        return True

    def objection(self, change: Change, *, by_check: bool = False) -> str | None:
        """Why a change is refused, if it is. Putting a protected file back as it was is not."""
        path, original = change.path, self.snapshots.find(self.original, change.path)
        if original == change.new and self.policy.default_protection(path, existed=True):
            return None
        only_adds = partial(self.only_adds_lines, Change(path, original, change.new))
        return self.policy.objection(path, existed=original is not None, only_adds=only_adds, by_check=by_check)

    def only_adds_lines(self, change: Change) -> bool:
        old, new = self.snapshots.lines(change.old), self.snapshots.lines(change.new)
        return change.new is not None and old is not None and new is not None and keeps_every_line(old, new)

    def forbidden_secrets(self, *, besides: set[str]) -> list[str]:
        """Files that no snapshot holds because of their name, where the worker may not write."""
        new = [path for path in self.latest.secrets if path not in besides and not (self.root / path).is_symlink()]
        return [path for path in new if not self.policy.may_write(path)]

    def restore(self, purpose: Purpose, move: Move) -> ev.Restored:
        intent = ev.Restoring(purpose, move)
        self._journal.append(intent)
        return self.carry_out(intent)

    def carry_out(self, intent: ev.Restoring) -> ev.Restored:
        wanted, now = self.changes(intent.move), self.snapshot()
        done = restore(self.root, self.snapshots, wanted)
        paths = tuple(change.path for change in done)
        skipped = tuple(sorted({change.path for change in wanted}.difference(paths)))
        restored = ev.Restored(intent.purpose, self.snapshots.patched(self.state.tree, done), paths, skipped)
        # Skipped, and not because a person has edited it since: the forbidden change is still there.
        blocked = [c.path for c in wanted if c.path in skipped and self.snapshots.find(now, c.path) == c.old]
        events: list[ev.Event] = [restored]
        if blocked and intent.purpose == "undo":
            events += [ev.Escalated("refusal", f"The change to {some(blocked)} was not undone: files are in the way.")]
        self._journal.append(*events)
        return restored

    def way_back(self, checkpoint: Checkpoint, now: str) -> tuple[list[Change], list[str]]:
        """The changes that lead from `now` back to a checkpoint, and the paths left alone as the operator's."""
        edits = [*self.state.files.operator_edits[checkpoint.edits :], Move(self.state.tree, now)]
        theirs = {change.path for move in edits for change in self.changes(move)}
        changes = self.changes(Move(now, checkpoint.tree))
        return [c for c in changes if c.path not in theirs], [c.path for c in changes if c.path in theirs]

    def roll_back(self, purpose: Purpose, checkpoint: Checkpoint) -> ev.Restored:
        self.notice_edits()
        now = self.state.tree
        changes, _ = self.way_back(checkpoint, now)
        return self.restore(purpose, Move(now, self.snapshots.patched(now, changes)))

    def trial(self, changes: list[Change], run: Callable[[], T]) -> T:
        """Other files stand in during `run`. If the runner dies meanwhile, recovery puts the real ones back.

        A stand-in that changes was either saved by a person, which must stay, or rewritten by the command, which must
        not. Only the command will do it a second time.
        """
        result, saved = self._standing_in(changes, run) if changes else (run(), [])
        if saved:
            try:
                again = {change.path for change in self._standing_in(changes, run)[1]}
                saved = [change for change in saved if change.path not in again]
            finally:
                restore(self.root, self.snapshots, saved)
        return result

    def _standing_in(self, changes: list[Change], run: Callable[[], T]) -> tuple[T, list[Change]]:
        """Also gives the changes that lead from the real files to what was written over their stand-ins."""
        real, written = self.state.tree, list[Change]()
        swap = self.restore("trial", Move(real, self.snapshots.patched(real, changes)))
        try:
            result, swapped = run(), set(swap.paths)
            after = self.snapshot()
            altered = {change.path for change in self.changes(Move(swap.tree, after))} & swapped
            written = [change for change in self.changes(Move(real, after)) if change.path in altered]
        finally:
            self.restore("put_back", Move(self.snapshots.patched(swap.tree, written), real))
        return result, written

    def _check_settles(self, edited: list[str]) -> None:
        """Raises beside a program that never stops writing, where the runner would look again and again."""
        if self.state.files.edits_in_step >= (PAID_LOOKS_TO_SETTLE if self.state.judged_in_step else LOOKS_TO_SETTLE):
            raise UserError(f"Another program changes {some(edited)} all the time. End it, or have it write elsewhere.")

    def _with_link_targets(self, guarded: dict[str, Protection]) -> dict[str, Protection]:
        """Adds the targets of protected symlinks, through which a script or configuration could be changed."""
        policy, targets = Policy(self.state.goal, guarded), dict(guarded)
        for path, node in self.snapshots.files(self.original):
            if node.is_link and (protection := policy.protection(path, existed=False)):
                target = os.path.relpath((self.root / path).parent / self.snapshots.link_target(node), self.root)
                linked = protection._replace(reason=f"where the protected link {path} leads")
                targets[target] = strictest([targets.get(target, linked), linked])
        return targets

    def _original_text(self, path: str) -> str | None:
        node = self.snapshots.find(self.original, path)
        return node and b"\n".join([*(self.snapshots.lines(node) or ()), b""]).decode(errors="replace")

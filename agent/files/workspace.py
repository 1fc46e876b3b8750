"""A run's files: takes their snapshots, logs the operator's edits, and restores earlier states."""

from __future__ import annotations

import os
import time
from collections.abc import Collection, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ...store import events as ev
from ...store.errors import UserError
from ...store.log.journal import Journal
from ...store.records import Layout, Purpose, TreeDiff
from ...store.text import some
from ..sandbox.capabilities import capabilities
from .heartbeat import Heartbeat
from .location import Location
from .policy.rules import DEPENDENCY, Policy, Protection, keeps_every_line, strictest
from .policy.scripts import guarded_paths
from .snapshots import EMPTY_TREE, Change, Snapshots
from .snapshots.restore import restore
from .snapshots.scanner import Scanner
from .snapshots.survey import with_installed
from .snapshots.walks import Scan, Scope

LOOKS_TO_SETTLE = 100
PAID_LOOKS_TO_SETTLE = 5  # when each edit outdates an answer of the evaluator, or the `minutes` are up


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
        self.is_shared = not self.location.is_private  # whether the operator works in these files too
        run_folder = home.run_folder(self.state.id)
        self.outputs_file = home.outputs_file(str(self.root)) if self.is_shared else run_folder / "outputs"
        self.heartbeat = Heartbeat(run_folder / "heartbeat")
        self.latest = Scan()
        self._scanned_at: float | None = None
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
    def may_install(self) -> bool:
        """Whether the worker may make dependency folders. A declared tool would run what it put in them."""
        return not self.is_shared and not self.state.goal.tools

    @property
    def layout(self) -> Layout:
        return self.state.files.layout or Layout()

    @property
    def policy(self) -> Policy:
        goal = self.state.goal
        if self._policy is None or self._policy.goal is not goal:
            guarded = guarded_paths(goal, self.state.goal_file, partial(self.text_in, self.original))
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

    def changes(self, move: TreeDiff) -> list[Change]:
        return self.snapshots.changes(move.before, move.after)

    def move_by(self, changes: list[Change]) -> TreeDiff:
        """The move from the latest logged snapshot that makes these changes."""
        return TreeDiff(self.state.tree, self.snapshots.patched(self.state.tree, changes))

    def text_in(self, tree: str, path: str) -> str | None:
        node = self.snapshots.find(tree, path)
        return node and b"\n".join([*(self.snapshots.lines(node) or ()), b""]).decode(errors="replace")

    def snapshot(self, layout: Layout | None = None) -> str:
        """Takes a snapshot of all the files, and returns its id. It logs nothing."""
        began = time.monotonic()
        self.latest = self._scanner.scan(*self._scope(layout or self.layout))
        self._scanned_at = began
        return self.latest.tree

    def learn_fresh_copy(self, layout: Layout, repository: str) -> None:
        """Tells the scanner that the copy was just written from the tree `repository`, so it need not be read."""
        written = dict(self.snapshots.files(repository, f"{self.location.copy}/"))
        self._scanner.scan_fresh_copy(self._scope(layout), written)

    def snapshot_of(self, paths: Collection[str]) -> str:
        """A snapshot that looks at these paths alone, and takes all others to be as they were last logged."""
        if not paths:
            return self.state.tree
        scan, known = self._scanner.scan_paths(self._scope(self.layout), self.state.tree, paths), self.latest
        if self._scanned_at is not None:
            self._scanned_at = self._scanned_at if known.tree == self.state.tree else None
            secrets, left_out = {*known.secrets, *scan.secrets}, {*known.left_out, *scan.left_out}
            self.latest = Scan(scan.tree, known.files, sorted(secrets), sorted(left_out), known.empty_folders)
        return scan.tree

    def scan_layer(self, layer: Path, beneath: str) -> Scan:
        """A snapshot of the files of the tree `beneath`, with what a command wrote on this layer."""
        return self._scanner.scan_layer(self._scope(self.layout), beneath, str(layer))

    def snapshot_with_installed(self) -> str:
        """A snapshot after a trusted change, which may have made folders that are not to be policed."""
        before, tree = self.state.tree, self.snapshot()
        layout = with_installed(self.layout, self.root, self.snapshots, before, self.changes(TreeDiff(before, tree)))
        return self.snapshot() if self.log_layout(layout) else tree

    def was_seen_within(self, seconds: float) -> bool:
        """Whether a scan that recent found the files as they are logged. For a private copy, any scan will do."""
        if self._scanned_at is None or self.latest.tree != self.state.tree:
            return False
        return not self.is_shared or time.monotonic() - self._scanned_at < seconds

    def log_layout(self, layout: Layout, freed: Sequence[Change] = ()) -> bool:
        """Logs a layout if it is new, and says so. Of the starting files, only the `freed` ones leave the snapshots."""
        if layout == self.layout and not freed:
            return False
        dropped = [Change(change.path, change.old, None) for change in freed]
        start, before = (self.snapshots.patched(old, dropped) for old in (self.state.start, self.state.tree))
        self._journal.append(ev.Surveyed(layout, start, before))
        return True

    def notice_edits(self) -> bool:
        """Logs whatever has changed since the last snapshot as the operator's, and says whether anything has."""
        after = self.snapshot_with_installed()
        if changes := self.changes(TreeDiff(self.state.tree, after)):
            self.log_edits(changes)
            self._check_settles([change.path for change in changes])
        return bool(changes)

    def log_edits(self, changes: list[Change]) -> None:
        if changes:
            self._journal.append(ev.OperatorEdited(self.move_by(changes), self.snapshots.describe(changes)))

    def log_doubt(self, changes: list[Change]) -> None:
        """Logs that the operator may have made these changes, so that no rewind takes them back."""
        if changes:
            self._journal.append(ev.AuthorUnknown(self.move_by(changes), self.snapshots.describe(changes)))

    def objection(self, change: Change, *, by_check: bool = False) -> str | None:
        """Why a change is refused, if it is. Putting a protected file back as it was is not."""
        path, original = change.path, self.snapshots.find(self.original, change.path)
        if path in self.layout.dependencies and original != change.new and not self.policy.is_lifted(path):
            return DEPENDENCY  # a link in its place would put the worker's own programs first on PATH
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

    def restore(self, purpose: Purpose, move: TreeDiff) -> ev.Restored:
        intent = ev.Restoring(purpose, move)
        self._journal.append(intent)
        return self.carry_out(intent)

    def carry_out(self, intent: ev.Restoring) -> ev.Restored:
        """Makes a restore that has been logged as begun, and logs how it went."""
        if not self.root.is_dir():
            self.snapshot()  # it says that the workspace is gone
        wanted = self.changes(intent.move)
        done = restore(self.root, self.snapshots, wanted)
        paths, now = tuple(change.path for change in done), self.snapshot_of([change.path for change in wanted])
        skipped = tuple(sorted({change.path for change in wanted}.difference(paths)))
        restored = ev.Restored(intent.purpose, self.snapshots.patched(self.state.tree, done), paths, skipped)
        # Skipped, and not because a person has edited it since: the forbidden change is still there.
        blocked = [c.path for c in wanted if c.path in skipped and self.snapshots.find(now, c.path) == c.old]
        events: list[ev.Event] = [restored]
        if blocked and intent.purpose == "undo":
            events += [ev.Escalated("refusal", f"The change to {some(blocked)} was not undone: files are in the way.")]
        self._journal.append(*events)
        return restored

    def _scope(self, layout: Layout) -> Scope:
        return Scope(layout, self.state.start or EMPTY_TREE, capabilities(self.state.sandbox).mounts, self.may_install)

    def _check_settles(self, edited: list[str]) -> None:
        """Raises if another program never stops writing, since the runner would look again and again."""
        is_costly = self.state.judged_in_step or self.state.spent.minutes >= self.state.goal.budget.minutes
        if self.state.files.edits_in_step >= (PAID_LOOKS_TO_SETTLE if is_costly else LOOKS_TO_SETTLE):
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

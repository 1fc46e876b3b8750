"""A run's files: the snapshots that its log names, the policy over them, and the private copy that holds them."""

from collections.abc import Iterable
from contextlib import suppress
from functools import partial

from msgspec.structs import astuple

from ...store import events as ev
from ...store.errors import UserError
from ...store.log.journal import Journal
from ...store.records import Layout, Purpose, TreeDiff
from ...store.text import REDACTED, some
from ..paths import is_within
from .path_classes import BUILD_OUTPUT, REPORTS
from .policy.added_lines import only_adds
from .policy.guarding import policy_for
from .policy.rules import DEPENDENCY, Policy
from .project import Project
from .redaction import Redactor
from .snapshots import Change, Snapshots
from .snapshots.scanner import snapshot_of_paths
from .snapshots.scope import Scope
from .tree import Tree

MOST_ROUNDS = 5  # of checks in one step that the operator's edits may outdate


class Workspace:
    def __init__(self, journal: Journal) -> None:
        self.journal = journal
        self.state = journal.state
        self.snapshots = Snapshots(journal.log.home.snapshots(self.state.project))
        self.trees_folder = journal.log.home.run_folder(self.state.trees_owner)
        self._copy: Tree | None = None
        self._policy: Policy | None = None
        self._redactor: Redactor | None = None
        journal.redact = self.redact
        self._originals: dict[str, list[str]] = {}  # each start, as it is after each accepted change

    @property
    def copy(self) -> Tree:
        """The worker's tree."""
        if self._copy is None:
            self._copy = Tree(self._open_project(), self.trees_folder)
        self._copy.may_install = not self.state.goal.tools  # a declared tool would run what the worker put there
        return self._copy

    def choose_start(self, copied: ev.Copied) -> None:
        """Logs what a run on a branch starts from."""
        self.journal.append(copied)
        self._copy = None

    @property
    def project(self) -> Project:
        return self.copy.project

    @property
    def redactor(self) -> Redactor:
        if self._redactor is None or self._redactor.project is not self.project:
            self._redactor = Redactor(self.project)
        self._redactor.follow(self.state.goal)
        return self._redactor

    def redact(self, text: str) -> str:
        """A text without the values of the project's secrets."""
        return self._redactor(text) if self._redactor else text

    @property
    def layout(self) -> Layout:
        return self.state.files.layout or Layout()

    @property
    def scope(self) -> Scope:
        return Scope.of(self.layout, self.state.start)

    @property
    def policy(self) -> Policy:
        if self._policy is None or self._policy.goal is not self.state.goal:
            self._policy = policy_for(self.state.goal, self.state.goal_file, self.snapshots, self.original)
        return self._policy

    @property
    def original(self) -> str:
        """The starting files with the changes that a person made or allowed."""
        trees = self._originals.setdefault(self.state.start, [self.state.start])
        for diff in self.state.files.accepted[len(trees) - 1 :]:
            trees.append(self.with_changes(trees[-1], [diff]))
        return trees[-1]

    @property
    def delivered_start(self) -> str:
        """The files that a result is compared with: those of the start, as the baseline's formatters left them."""
        return self.project.as_delivered(self.with_changes(self.state.start, self.state.files.formatted))

    @property
    def delivered(self) -> TreeDiff:
        """The run's change as the user will get it."""
        return TreeDiff(self.delivered_start, self.project.as_delivered(self.state.tree))

    def changes(self, diff: TreeDiff) -> list[Change]:
        return self.snapshots.changes(diff.before, diff.after)

    def accepted_changes(self) -> list[Change]:
        """The changes since the start that a person made or allowed."""
        return self.snapshots.changes(self.state.start, self.original)

    def workers_changes(self) -> list[Change]:
        """All the other changes since the start."""
        return self.snapshots.changes(self.original, self.state.tree)

    def with_changes(self, tree: str, diffs: Iterable[TreeDiff]) -> str:
        """A snapshot with these changes made, one after another, to the paths that are still held."""
        for diff in diffs:
            tree = self.snapshots.patched(tree, self.scope.changes(self.snapshots, diff.before, diff.after))
        return tree

    def diff_by(self, changes: list[Change]) -> TreeDiff:
        """The diff from the latest logged snapshot that makes these changes."""
        return TreeDiff(self.state.tree, self.snapshots.patched(self.state.tree, changes))

    def open(self) -> None:
        """Logs the start if that is due, brings the layout up to date, and makes the copy unless that is slow."""
        project = self.project
        start = project.begin()
        self.redactor.refresh()
        if self.state.files.layout is None:
            commit = project.git.head() if project.git and not project.point else None
            self.journal.append(ev.Surveyed(project.layout_inside, start, start, commit or ""))
            if self.copy.exists:  # a watch's last cycle has left its own files there
                self.copy.sync(start)
                self.copy.empty_secrets(project.layout.secrets)
        else:
            self._log_layout()
        if not self.copy.is_slow_to_make:
            self.make_copy()

    @property
    def has_copy(self) -> bool:
        """Whether the copy has been made. If it goes missing while it is in use, the next scan says so."""
        return bool(self.copy.current) or self.copy.exists

    def make_copy(self) -> None:
        """Returns once the copy has been made."""
        if not self.has_copy:
            self.copy.sync(self.state.tree)

    def close(self) -> None:
        """Gives up a copy that is still being made."""
        if self._copy:
            self._copy.stop_making()

    def snapshot(self) -> str:
        """The files in the copy, as they are now. It logs nothing.

        A file that the user saved stays in view if its folder becomes a cache, or it would seem to be deleted.
        """
        found = self.copy.snapshot(self.state.tree)
        left_out = set(self.project.paths_inside(self.copy.latest.left_out))
        gone = [change.path for change in self.snapshots.changes(self.state.tree, found) if not change.new]
        hidden = [path for path in gone if is_within(path, left_out) and self.snapshots.find(self.original, path)]
        return snapshot_of_paths(self.copy.root, self.snapshots, found, hidden) if hidden else found

    def notice_edits(self) -> None:
        """Logs whatever has changed in the copy, while no command ran there, as the operator's."""
        changes = self.snapshots.changes(self.state.tree, self.snapshot())
        if changes:
            self.journal.append(ev.OperatorEdited(self.diff_by(changes), self.snapshots.describe(changes)))

    def check_settles(self) -> None:
        """Raises if the files change again during every round of checks, since no result would ever count."""
        files = self.state.files
        if files.edits_in_step > MOST_ROUNDS:
            paths = some([change.path for change in self.changes(files.operator_edits[-1])])
            raise UserError(f"Another program changes {paths} all the time. End it, or have it write elsewhere.")

    def secrets_written(self) -> list[str]:
        """The files with a secret's name that the worker has filled. They never leave the copy."""
        with suppress(UserError, OSError):  # the copy may be gone
            self.snapshot()
            files = {path: self.copy.root / path for path in self.project.paths_inside(self.copy.secrets)}
            plain = {path: file for path, file in files.items() if file.is_file() and not file.is_symlink()}
            return [path for path, file in plain.items() if file.stat().st_size > 0]
        return []

    def extend_layout(self, more: Layout) -> None:
        """Leaves more paths out of the snapshots from now on. The user's folder keeps them."""
        if any(astuple(more)):
            self.project.extend_layout(more)
            if self.project.layout_inside != self.layout:
                self._log_layout()

    def why_refused(self, change: Change, *, by_check: bool = False) -> str | None:
        """Why a change is refused, if it is. Putting a protected file back as it was is not."""
        path = change.path
        original = self.snapshots.find(self.original, path)
        if original == change.new and self.policy.default_protection(path, existed=True):
            return None
        if original != change.new and path in self.layout.dependencies and not self.policy.is_lifted(path):
            return DEPENDENCY  # a link in its place would put the worker's own programs first on PATH
        if original != change.new and is_within(path, self.layout.large_ignored):
            return "read-only"
        if original and not change.new and self._is_only_copy(path):
            return "a file of yours that git does not have"
        if self._loses_redacted_value(change):
            return f"a value of yours replaced by {REDACTED}"
        is_addition = partial(self.only_adds_lines, Change(path, original, change.new))
        return self.policy.why_refused(path, existed=original is not None, only_adds=is_addition, by_check=by_check)

    def only_adds_lines(self, change: Change) -> bool:
        old = self.snapshots.lines(change.old)
        new = self.snapshots.lines(change.new)
        return change.new is not None and old is not None and new is not None and only_adds(old, new)

    def restore(self, purpose: Purpose, diff: TreeDiff) -> None:
        intent = ev.Restoring(purpose, diff)
        self.journal.append(intent)
        self.carry_out(intent)

    def carry_out(self, intent: ev.Restoring) -> None:
        """Makes a restore that has been logged as begun. A file that is no longer as it expects is skipped."""
        done: list[Change] = []
        skipped: list[str] = []
        for change in self.scope.changes(self.snapshots, intent.move.before, intent.move.after):
            if self.snapshots.find(self.state.tree, change.path) in (change.old, change.new):
                done.append(change)
            else:
                skipped.append(change.path)
        tree = self.snapshots.patched(self.state.tree, done)
        if self.copy.exists:
            self.copy.sync(tree)
        self.journal.append(ev.Restored(intent.purpose, tree, tuple(change.path for change in done), tuple(skipped)))

    def _open_project(self) -> Project:
        state = self.state
        point = state.files.copied.point if state.files.copied else state.starting_point
        project = Project(self.snapshots, state.goal.workspace, point, state.printed_to)
        project.start = state.start
        project.written = (state.tree, state.files.folder)
        project.extend_layout(self.layout)
        if point:
            project.begin()
        return project

    def _log_layout(self) -> None:
        """Logs the project's layout, and the run's snapshots without the files that it leaves out."""
        state = self.state
        layout = self.project.layout_inside
        new_secrets = [self.project.prefix + name for name in layout.secrets if name not in self.layout.secrets]
        surveyed = ev.Surveyed(layout, self._without(layout, state.start), self._without(layout, state.tree))
        if (surveyed.layout, surveyed.start, surveyed.tree) != (self.layout, state.start, state.tree):
            self.journal.append(surveyed)
            self.project.start = surveyed.start
            self.redactor.refresh()
            self.copy.empty_secrets(new_secrets)

    def _without(self, layout: Layout, tree: str) -> str:
        """A snapshot without what the layout leaves out. What git tracks in such a folder stays, as do links."""
        dropped: list[str] = []
        for name in (*layout.left_out, *layout.repositories):
            node = self.snapshots.lookup(tree, name)
            if node is None or (node.is_link and name in layout.dependencies):
                continue
            if not node.is_folder:
                dropped.append(name)
            elif not (self.project.point and name in layout.large_ignored):  # there, that is a nested repository
                inside = [path for path, _ in self.snapshots.files(node.sha, f"{name}/")]
                dropped += [path for path in inside if not self.project.is_tracked(path)]
        return self.snapshots.patched(tree, [Change(path, None, None) for path in dropped])

    def _loses_redacted_value(self, change: Change) -> bool:
        """Whether the worker has saved a line with [redacted] where the secret value was."""
        if not (change.old and change.new and self._redactor and self._redactor.has_values):
            return False
        old = set(self.snapshots.lines(change.old) or ())
        new = set(self.snapshots.lines(change.new) or ())
        garbled = {line for line in new - old if REDACTED.encode() in line}
        as_shown = (self.redact(line.decode(errors="replace")).encode() for line in old - new)
        return bool(garbled) and not garbled.isdisjoint(as_shown)

    def _is_only_copy(self, path: str) -> bool:
        """Whether deleting this starting file from the user's folder would lose it, in a project that git covers."""
        if self.project.point or self.project.tracked is None or self.project.is_tracked(path):
            return False
        is_disposable = BUILD_OUTPUT.matches(path) or REPORTS.matches(path)
        return not (is_disposable or path in self.project.tracked_in_nested)

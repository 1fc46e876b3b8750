"""Finds the changes to protected files that no person has agreed to.

They are worked out afresh from the files and from who changed them, so no resume or replan can lose one.
"""

from dataclasses import dataclass, field
from pathlib import Path

from ...store.git import Git
from ..ecosystems.following import Trace
from ..ecosystems.table import ECOSYSTEMS
from .policy.rules import CONFIGURATION, TEST_FILE
from .snapshots import Change
from .snapshots.trees import Node
from .workspace import Workspace

MOST_COMPARED_WITH_GIT = 20


@dataclass(frozen=True)
class Unsigned:
    """Each change leads from the version that a person last agreed to, to the present one."""

    by_worker: list[Change]  # these always need a sign-off
    by_operator: list[Change]  # these need one if the evidence depends on them, as when a stash took a test away

    @property
    def changes(self) -> list[Change]:
        return self.by_worker + self.by_operator


def unsigned_changes(workspace: Workspace) -> Unsigned:
    state = workspace.state
    history = _History(workspace)
    operator_edits = set(state.files.operator_edits)
    for move in state.files.accepted:
        for change in workspace.changes(move):
            history.add(change, by_operator=move in operator_edits)
    for change in workspace.workers_changes():
        history.note_workers_part(change.path, change.new)

    def to_present(paths: set[str]) -> list[Change]:
        changes = (history.since_agreed(path, workspace.snapshots.find(state.tree, path)) for path in sorted(paths))
        return [change for change in changes if needs_signoff(workspace, change)]

    return Unsigned(to_present(history.workers), to_present(_accidental(history) - history.workers))


def approved_changes(workspace: Workspace) -> list[Change]:
    """The changes to protected files that a person approved or a declared tool made, and not the operator's edits."""
    files = workspace.state.files
    diffs = [diff for diff in files.accepted if diff not in files.operator_edits]
    changes = [change for diff in diffs for change in workspace.changes(diff)]
    return [change for change in changes if workspace.policy.protection(change.path, existed=True)]


def needs_signoff(workspace: Workspace, change: Change) -> bool:
    """Whether a change is to a file that is protected by default, and does more than add lines to a test."""
    if workspace.state.change and change.old != change.new and workspace.why_refused(change):
        return True  # a finished change is never undone, so what would be refused is asked about
    protection = workspace.policy.default_protection(change.path, existed=change.old is not None)
    if protection is None or change.old == change.new:
        return False
    if protection == CONFIGURATION:
        return not _only_configures_other_linters(workspace, change)
    return protection != TEST_FILE or not workspace.only_adds_lines(change)


def _only_configures_other_linters(workspace: Workspace, change: Change) -> bool:
    """Whether a change only gives their first settings to linters that no check runs."""
    state = workspace.state
    before = workspace.snapshots.lines(change.old)
    after = workspace.snapshots.lines(change.new)
    if before is None or after is None:
        return False
    texts = [b"\n".join(lines).decode(errors="replace") for lines in (before, after)]
    linters = [linter for each in ECOSYSTEMS for linter in each.newly_configured(change.path, *texts)]
    if not linters:
        return False
    project = workspace.snapshots.as_project(state.start, Path(state.goal.workspace))
    scripts = "".join(Trace(item.command or "", project).text for item in state.goal.checks)
    return not any(linter in scripts for linter in linters)


@dataclass
class _History:
    """Follows each file through the changes that a person made or allowed."""

    workspace: Workspace
    accepted: dict[str, Node | None] = field(default_factory=dict[str, Node | None])  # after the latest of them
    agreed: dict[str, Node | None] = field(default_factory=dict[str, Node | None])
    workers: set[str] = field(default_factory=set[str])  # paths that hold an unsigned change of the worker's
    replaced: dict[str, Node | None] = field(default_factory=dict[str, Node | None])  # by the operator, unconfirmed

    def add(self, change: Change, *, by_operator: bool) -> None:
        path = change.path
        whole = self.since_agreed(path, change.new)
        self.note_workers_part(path, change.old)  # saving a file does not sign what the worker had done to it
        self.accepted[path] = change.new
        if not needs_signoff(self.workspace, whole):
            self.workers.discard(path)
        elif path in self.workers:
            return
        elif by_operator and whole.old:
            self.replaced.setdefault(path, change.old)
            return
        self.agreed[path] = change.new
        self.replaced.pop(path, None)

    def note_workers_part(self, path: str, version: Node | None) -> None:
        if needs_signoff(self.workspace, Change(path, self._version(self.accepted, path), version)):
            self.workers.add(path)

    def since_agreed(self, path: str, version: Node | None) -> Change:
        return Change(path, self._version(self.agreed, path), version)

    def _version(self, versions: dict[str, Node | None], path: str) -> Node | None:
        return versions[path] if path in versions else self.workspace.snapshots.find(self.workspace.state.start, path)


def _accidental(history: _History) -> set[str]:
    """The operator's edits that may be accidents: those that git made, and those that only remove lines."""
    edits = [Change(path, old, history.accepted[path]) for path, old in history.replaced.items()]
    written = [edit for edit in edits if history.workspace.snapshots.line_changes(edit)[0]]
    by_git = len(written) > MOST_COMPARED_WITH_GIT or any(_is_by_git(history.workspace, edit) for edit in written)
    return {edit.path for edit in edits if by_git or edit not in written}


def _is_by_git(workspace: Workspace, edit: Change) -> bool:
    """Whether HEAD has the new version, or git has put the old one away in a stash or on another branch."""
    git = Git(workspace.state.goal.workspace)
    lines = workspace.snapshots.lines
    committed = git.attempt("cat-file", "blob", f"HEAD:./{edit.path}").stdout.splitlines()
    is_put_away = edit.old and committed != lines(edit.old) and git.ask("cat-file", "-e", edit.old.sha) is not None
    return committed == lines(edit.new) or bool(is_put_away)

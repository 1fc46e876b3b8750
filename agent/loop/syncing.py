"""When a runner looks for the operator's edits, and brings their folder up to date."""

from ...store import events as ev
from ...store.records import Request
from ...store.state.run import RunState
from ...store.text import some
from .. import actions as act
from ..files.folder import Folder
from ..files.settlement import DIFF_LIMIT, request_id
from ..files.snapshots import Change
from ..files.workspace import Workspace
from .decide import recover


class Syncer:
    """Syncs at a launch, before a step's calls, before and after its checks, and before an ending."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._folder = None if workspace.state.starting_point else Folder(workspace)
        self._synced_at = 0  # a seq
        self._was_whole = False

    def is_due(self, state: RunState, action: act.Action) -> bool:
        """Never while a change to the files is unsettled, since it may be a forbidden one."""
        if state.files.layout is None or recover(state):
            return False
        if isinstance(action, act.Succeed | act.End):
            return not (self._was_whole and self._synced_at == state.seq)
        if isinstance(action, act.RunCheck):
            return self._synced_at < max(state.last.launched, state.last.acted)
        if state.step and state.step.queue:  # a save during the model's call must hold back a `write` to that file
            return self._synced_at < max(state.last.launched, state.last.replied)
        return self._synced_at < max(state.last.launched, state.last.acted, state.last.checked)

    def sync(self, action: act.Action) -> None:
        """Before an ending it looks at every file. A launch has just done that, to capture the folder."""
        workspace = self._workspace
        before = workspace.state.tree
        self._was_whole = isinstance(action, act.Succeed | act.End)
        if self._folder:
            self._folder.sync(whole=self._was_whole)
            if workspace.has_copy and workspace.copy.current != workspace.state.tree:
                workspace.copy.sync(workspace.state.tree)
        elif workspace.has_copy:
            workspace.notice_edits()
        self._synced_at = workspace.state.seq
        if workspace.state.tree != before:
            workspace.check_settles()


def take_over(workspace: Workspace) -> None:
    """Logs what an older release left in the user's folder, so that the two can be kept in step from now on.

    If its runner died in a command there, a change to a protected file may be the worker's or the user's. The change
    stays as it is, and a person is asked.
    """
    state = workspace.state
    snapshots = workspace.snapshots
    changes = _changes_of_unknown_author(workspace)
    synced = ev.Synced(snapshots.patched(state.files.folder, changes))
    if not changes:
        workspace.journal.append(synced)
        return
    diff = workspace.diff_by(changes)
    if workspace.copy.exists:
        workspace.copy.sync(diff.after)
    paths = some([change.path for change in changes], 3)
    detail = snapshots.excerpt(diff.before, diff.after, DIFF_LIMIT)
    request = Request(request_id(), "refusal", f"Change {paths}", detail, change=diff, in_place=True)
    message = f"A command was cut off, and {paths} changed since it began. That may be your edit, so it is still there."
    unknown = ev.AuthorUnknown(diff, snapshots.describe(changes), taken_in=True)
    workspace.journal.append(unknown, synced, ev.Escalated("refusal", message, request))


def _changes_of_unknown_author(workspace: Workspace) -> list[Change]:
    """The changes that would escape the policy if they were taken for the user's saves."""
    state = workspace.state
    was_cut_off = state.checks.checking or (state.step and state.step.running)
    if not (state.baselined and was_cut_off):
        return []
    found = workspace.snapshots.changes(state.tree, Folder(workspace).with_saves(None))
    return [
        change
        for change in found
        if workspace.policy.protection(change.path, existed=change.old is not None) or workspace.why_refused(change)
    ]

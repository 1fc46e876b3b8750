"""When a runner looks for the operator's edits, and brings their folder up to date."""

from __future__ import annotations

from ...store.state.run import RunState
from .. import actions as act
from ..files.folder import Folder
from ..files.workspace import Workspace
from .decide import recover


class Syncer:
    """Syncs at a launch, before and after a step's checks, and before an ending."""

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
        if state.step and state.step.queue:
            return self._synced_at < state.last.launched
        return self._synced_at < max(state.last.launched, state.last.acted, state.last.checked)

    def sync(self, action: act.Action) -> None:
        """Before an ending it looks at every file. A launch has just done that, to capture the folder."""
        workspace = self._workspace
        before = workspace.state.tree
        self._was_whole = isinstance(action, act.Succeed | act.End)
        if self._folder:
            self._folder.sync(whole=self._was_whole)
            if workspace.copy.current != workspace.state.tree:
                workspace.copy.sync(workspace.state.tree)
        else:
            workspace.notice_edits()
        self._synced_at = workspace.state.seq
        if workspace.state.tree != before and not isinstance(action, act.End):
            workspace.check_settles()

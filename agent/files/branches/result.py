"""Writes a run's change as a commit on its branch. It works from the snapshots, and never runs git in the copy."""

from __future__ import annotations

from msgspec.structs import replace

from ....store import events as ev
from ....store.errors import UserError
from ....store.git import Git
from ....store.log.database import Log
from ....store.records import StartingPoint
from ..project import Project
from ..snapshots import Change, Snapshots
from ..workspace import Workspace
from .commits import commit, tree_with
from .message import branch_name, commit_message, interim_message
from .refs import write_branch
from .start import at_commit, keep_start

MOST_LISTED = 50


def choose_start(workspace: Workspace) -> ev.Copied:
    """Settles what a run on a branch starts from, and what its branch will be called."""
    state = workspace.state
    assert state.starting_point
    point = state.starting_point
    if state.after:
        point = keep_start(replace(_result_of(workspace.journal.log, workspace.snapshots, state.after), id=state.id))
    return ev.Copied(point, branch_name(state))


def branches_for(workspace: Workspace, ending: ev.Ended) -> list[ev.BranchWritten]:
    """Writes the branches that go with an ending. A run that never began has none."""
    state = workspace.state
    if not state.files.copied:
        return []
    written = _write_result(workspace, commit_message(state, ending))
    if state.files.gone_back:
        note = "These are the worker's last files. The run went back from them to an earlier state."
        written.append(_write(workspace, state.files.gone_back.before, interim_message(state, note), later=True))
    return written


def update_branch(workspace: Workspace, note: str) -> None:
    """Brings the branch up to date with files that changed after the ending, as by a rewind."""
    state = workspace.state
    if state.files.copied and (state.result is None or state.result.tree != state.tree):
        for written in _write_result(workspace, interim_message(state, note)):
            workspace.journal.append(written)


def _result_of(log: Log, snapshots: Snapshots, run: str) -> StartingPoint:
    """An earlier run's start with its branch's files put in, so that the next run's commit follows that run's."""
    earlier = log.summary(run)
    copied = next(log.events(run, ev.Copied), None)
    if not (earlier and earlier.ending and earlier.ending.status == "success" and copied):
        raise UserError(f"This run was to start from the result of run {run}, and there is none.")
    if not earlier.result:
        return copied.point
    project = Project(snapshots, earlier.goal.workspace, copied.point)
    project.start = earlier.start
    files = {project.prefix + change.path: change.new for change in _on_branch(project, earlier.result.tree)}
    return at_commit(snapshots, copied.point, earlier.result.commit, files)


def _on_branch(project: Project, snapshot: str) -> list[Change]:
    return project.snapshots.changes(project.start, project.as_delivered(snapshot))


def _write_result(workspace: Workspace, message: str) -> list[ev.BranchWritten]:
    """Commits the run's files to its branch, unless it has never changed one."""
    state = workspace.state
    if not state.start or (state.tree == state.start and not state.result and not workspace.secrets_written()):
        return []
    return [_write(workspace, state.tree, message, later=False)]


def _write(workspace: Workspace, snapshot: str, message: str, *, later: bool) -> ev.BranchWritten:
    """A `later` branch keeps the files that a run leaves behind when it goes back to an earlier state."""
    state = workspace.state
    project = workspace.project
    assert state.files.copied and project.point
    git = Git(project.checkout)
    parent = project.point.commit
    changes = _on_branch(project, snapshot)
    files = {project.prefix + change.path: change.new for change in changes}
    new_modes = {project.prefix + c.path for c in changes if c.new and (c.old is None or c.old.mode != c.new.mode)}
    own = commit(git, tree_with(git, parent, project.snapshots, files, new_modes), [parent], message)
    branch = write_branch(git, state.id, state.files.copied.branch + ("-later" if later else ""), own)
    left_out = [change.path for change in project.off_branch(snapshot)]
    if not later:
        left_out = [*workspace.secrets_written(), *left_out]
    return ev.BranchWritten(branch, own, parent, snapshot, tuple(left_out[:MOST_LISTED]), len(left_out), later)

"""Writes a run's change as a commit on its branch. It works from the snapshots, and never runs git in the copy."""

from typing import NamedTuple

from ....store import events as ev
from ....store.errors import UserError
from ....store.git import Git
from ....store.log.database import Log
from ....store.records import FinishedChange, StartingPoint
from ....store.state.summary import Summary
from ....store.text import some
from ..project import Project
from ..snapshots import Change, Node, Snapshots
from ..workspace import Workspace
from .commits import commit, differences, tree_with, with_entries
from .merging import merge_by_file
from .message import commit_message, interim_message
from .refs import write_branch
from .start import at_commit

MOST_LISTED = 50
_NO_FILE = Node(0, "")
_CARRIED = "Uncommitted work\n\nThese files were in the checkout when the run started, and its change builds on them.\n"


class OwnCommit(NamedTuple):
    parent: str
    commit: str
    carried: tuple[str, ...] = ()  # the user's uncommitted files that `parent` holds


def branches_for(workspace: Workspace, ending: ev.Ended) -> list[ev.BranchWritten]:
    """Writes the branches that go with an ending. A run that never began has none, nor one on the user's own files."""
    state = workspace.state
    if not state.files.copied or state.judges_users_files or (state.change and not state.spent.steps):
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


def commit_change(project: Project, snapshot: str, message: str) -> OwnCommit:
    """Commits the run's own change on the start's HEAD, without the user's uncommitted lines around it."""
    assert project.point
    git = Git(project.checkout).offline()
    snapshots = project.snapshots
    head = project.point.head
    if not git.has_commit(head):  # the repository was cloned afresh
        head = git.text("rev-parse", "HEAD")
    changes = _on_branch(project, snapshot)
    new_modes = {change.path for change in changes if change.new and change.new.mode != (change.old or _NO_FILE).mode}
    before = tree_with(git, head, snapshots, {change.path: change.old for change in changes})
    after = tree_with(git, before, snapshots, {change.path: change.new for change in changes}, new_modes)
    uncommitted = differences(git, head, before)
    if not uncommitted:
        return OwnCommit(head, commit(git, after, [head], message))
    tree, carried = merge_by_file(git, before, head, after)
    parent = head
    if carried:
        _check_not_private(project, carried)
        with_carried = with_entries(git, head, {path: uncommitted[path].new for path in carried})
        parent = commit(git, with_carried, [head], _CARRIED)
        tree = merge_by_file(git, before, parent, after).tree
    return OwnCommit(parent, commit(git, tree, [parent], message), tuple(carried))


def _commit_handed_in(project: Project, change: FinishedChange, snapshot: str, message: str) -> OwnCommit:
    """Commits all of a finished change, also what no snapshot holds, with what the run has changed since."""
    assert project.point
    git = Git(project.checkout).offline()
    since = project.snapshots.changes(change.move.after, project.as_delivered(snapshot), project.prefix)
    tree = tree_with(git, change.commit, project.snapshots, {each.path: each.new for each in since})
    return OwnCommit(project.point.head, commit(git, tree, [project.point.head], message))


def _check_not_private(project: Project, paths: list[str]) -> None:
    """Refuses to commit lines that the user has told git to pass over."""
    private = [path for path in paths if path in project.captured.marked]
    if private:
        raise UserError(
            f"Its change to {some(private)} cannot be told apart from your own lines there, "
            "which `skip-worktree` or `assume-unchanged` keeps out of git."
        )


def start_from_result(log: Log, snapshots: Snapshots, earlier: Summary) -> StartingPoint:
    """An earlier run's start with its branch's files put in, so that the next run's commit follows that run's."""
    *_, copied = log.events(earlier.id, ev.Copied)
    if not earlier.result:
        return copied.point
    project = Project(snapshots, earlier.goal.workspace, copied.point)
    project.start = earlier.start
    return at_commit(snapshots, copied.point, earlier.result.commit, _on_branch(project, earlier.result.tree))


def _on_branch(project: Project, snapshot: str) -> list[Change]:
    """The run's own changes, with paths from the top of the repository."""
    return project.snapshots.changes(project.start, project.as_delivered(snapshot), project.prefix)


def _write_result(workspace: Workspace, message: str) -> list[ev.BranchWritten]:
    """Commits the run's files to its branch, unless it has never changed one."""
    state = workspace.state
    is_unchanged = state.tree == state.start and not (state.result or state.change)
    if not state.start or (is_unchanged and not workspace.secrets_written()):
        return []
    return [_write(workspace, state.tree, message, later=False)]


def _write(workspace: Workspace, snapshot: str, message: str, *, later: bool) -> ev.BranchWritten:
    """A `later` branch keeps the files that a run leaves behind when it goes back to an earlier state."""
    state = workspace.state
    project = workspace.project
    assert state.files.copied
    if state.change:
        own = _commit_handed_in(project, state.change, snapshot, message)
    else:
        own = commit_change(project, snapshot, message)
    name = state.files.copied.branch + ("-later" if later else "")
    branch = write_branch(Git(project.checkout), state.id, name, own.commit)
    left_out = [change.path for change in project.off_branch(snapshot)]
    if not later:
        left_out = [*workspace.secrets_written(), *left_out]
    listed = tuple(left_out[:MOST_LISTED])
    return ev.BranchWritten(branch, own.commit, own.parent, snapshot, listed, len(left_out), later, own.carried)

"""Works out how to take a run's files to one of its checkpoints, and leave the operator's work alone."""

from collections.abc import Callable
from typing import NamedTuple

from ...store.git import Git
from ...store.records import TreeDiff
from ...store.state.files import Checkpoint
from .snapshots import Change
from .workspace import Workspace


class Revert(NamedTuple):
    changes: list[Change]
    left_alone: list[str]  # the operator has edited these since


def revert_to(
    workspace: Workspace, checkpoint: Checkpoint, now: str, holds_work: Callable[[Change], bool] = lambda _: True
) -> Revert:
    """The changes that lead to a checkpoint. A file that the operator has edited since goes back to their version.

    `now` has their latest edits, and `holds_work` says whether an edit of theirs has something in it to keep.
    """
    snapshots = workspace.snapshots
    latest = {edit.path: edit for edit in _edits(workspace, now, since=checkpoint.edits)}
    target = snapshots.patched(checkpoint.tree, filter(holds_work, latest.values()))
    changes = workspace.scope.changes(snapshots, now, target)
    theirs = {change.path for change in workspace.scope.changes(snapshots, checkpoint.tree, target)}
    return Revert(changes, sorted(theirs - {change.path for change in changes}))


def paths_to_rewind(workspace: Workspace, checkpoint: Checkpoint) -> set[str]:
    """All the paths that a rewind could restore, which are those that have changed during the run."""
    state = workspace.state
    diffs = [TreeDiff(state.start, checkpoint.tree), TreeDiff(state.tree, checkpoint.tree), *state.files.operator_edits]
    return {change.path for diff in diffs for change in workspace.changes(diff)}


def rewind_to(workspace: Workspace, checkpoint: Checkpoint, now: str) -> Revert:
    """As `revert_to`, for a person who asks. A file of the run's that they have only reset goes back too."""
    committed = _committed_at_the_start(workspace)
    changed_by_run = _changed_by_run(workspace, checkpoint, now)

    def holds_work(edit: Change) -> bool:
        if edit.path not in changed_by_run:
            return True
        sha = edit.new and edit.new.sha
        at_start = workspace.snapshots.find(workspace.state.start, edit.path)
        if sha == (at_start and at_start.sha):
            return False
        return committed is None or sha != committed.get(edit.path)

    return revert_to(workspace, checkpoint, now, holds_work)


def _edits(workspace: Workspace, now: str, since: int = 0) -> list[Change]:
    """The operator's edits in their order, up to those in `now` that are not logged yet."""
    diffs = [*workspace.state.files.operator_edits[since:], TreeDiff(workspace.state.tree, now)]
    return [edit for diff in diffs for edit in workspace.changes(diff)]


def _changed_by_run(workspace: Workspace, checkpoint: Checkpoint, now: str) -> set[str]:
    """Of the paths that the operator has edited, those that also had a version which was not theirs."""
    find = workspace.snapshots.find
    edits = _edits(workspace, now)
    theirs = {(edit.path, version) for edit in edits for version in (edit.new, find(workspace.state.start, edit.path))}
    held = {(edit.path, version) for edit in edits for version in (edit.old, find(checkpoint.tree, edit.path))}
    return {path for path, _ in held - theirs}


def _committed_at_the_start(workspace: Workspace) -> dict[str, str] | None:
    """The id of each file in the commit that was checked out when the run began, if that is known."""
    commit = workspace.state.files.commit
    listed = Git(workspace.state.goal.workspace).ask("ls-tree", "-r", "-z", commit) if commit else None
    if listed is None:
        return None
    rows = [row.partition("\t") for row in listed.split("\0")[:-1]]
    return {path: about.rpartition(" ")[2] for about, _, path in rows}

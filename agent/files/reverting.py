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
    edits = [*workspace.state.files.operator_edits[checkpoint.edits :], TreeDiff(workspace.state.tree, now)]
    latest = {edit.path: edit for diff in edits for edit in workspace.changes(diff)}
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
    """As `revert_to`, for a person who asks. A file that they have only reset, as by `git restore`, goes back too."""
    committed = _committed_at_the_start(workspace)

    def holds_work(edit: Change) -> bool:
        sha = edit.new and edit.new.sha
        at_start = workspace.snapshots.find(workspace.state.start, edit.path)
        if sha == (at_start and at_start.sha):
            return False
        return committed is None or sha != committed.get(edit.path)

    return revert_to(workspace, checkpoint, now, holds_work)


def _committed_at_the_start(workspace: Workspace) -> dict[str, str] | None:
    """The id of each file in the commit that was checked out when the run began, if that is known."""
    commit = workspace.state.files.commit
    listed = Git(workspace.state.goal.workspace).ask("ls-tree", "-r", "-z", commit) if commit else None
    if listed is None:
        return None
    rows = [row.partition("\t") for row in listed.split("\0")[:-1]]
    return {path: about.rpartition(" ")[2] for about, _, path in rows}

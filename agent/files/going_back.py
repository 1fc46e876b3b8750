"""Takes a run's files to one of its checkpoints, and leaves the operator's work alone."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from ...store import events as ev
from ...store.git import Git
from ...store.records import TreeDiff
from ...store.state.files import Checkpoint
from .snapshots import Change, Node
from .workspace import Workspace


class WayBack(NamedTuple):
    changes: list[Change]
    left_alone: list[str]  # the operator has edited these since, or may have


def way_back(
    workspace: Workspace, checkpoint: Checkpoint, now: str, holds_work: Callable[[str, Node | None], bool] | None = None
) -> WayBack:
    """The changes that lead to a checkpoint. A file that the operator has edited since goes back to their version.

    `holds_work` says whether a version of a file may have something of theirs in it. By default, any may.
    """
    state, snapshots = workspace.state, workspace.snapshots
    edits = [*state.files.operator_edits[checkpoint.edits :], TreeDiff(state.tree, now)]
    latest = {edit.path: edit for move in edits for edit in workspace.changes(move)}
    theirs = [edit for edit in latest.values() if holds_work is None or holds_work(edit.path, edit.new)]
    target = snapshots.patched(checkpoint.tree, theirs)
    left_alone = [change.path for change in workspace.changes(TreeDiff(checkpoint.tree, target))]
    changes = workspace.changes(TreeDiff(now, target))
    return WayBack(changes, sorted({*left_alone} - {change.path for change in changes}))


def fall_back(workspace: Workspace, checkpoint: Checkpoint) -> ev.Restored:
    """Goes back to a state that met the evidence, to end the run on it."""
    workspace.notice_edits()
    changes = way_back(workspace, checkpoint, workspace.state.tree).changes
    return workspace.restore("wrap_up", workspace.move_by(changes))


def way_to_rewind(workspace: Workspace, checkpoint: Checkpoint) -> WayBack:
    """As `way_back`, for a person who asks. It looks only at the paths that have changed during the run.

    A file that they have only reset, as `git restore .` does, holds no work of theirs, and so is restored too.
    """
    state, find = workspace.state, workspace.snapshots.find
    moves = TreeDiff(state.start, checkpoint.tree), TreeDiff(state.tree, checkpoint.tree), *state.files.operator_edits
    now = workspace.snapshot_of({change.path for move in moves for change in workspace.changes(move)})
    committed = cache(lambda: _committed_at_the_start(workspace))

    def holds_work(path: str, node: Node | None) -> bool:
        sha, at_start, in_git = node and node.sha, find(state.start, path), committed()
        return sha != (at_start and at_start.sha) and (in_git is None or sha != in_git.get(path))

    return way_back(workspace, checkpoint, now, holds_work)


def _committed_at_the_start(workspace: Workspace) -> dict[str, str] | None:
    """The id of each file in the commit that was checked out when the run began, if that is known."""
    commit = workspace.state.files.commit
    listed = Git(workspace.root).ask("ls-tree", "-r", "-z", commit) if commit else None
    rows = (row.partition("\t") for row in (listed or "").split("\0")[:-1])
    return None if listed is None else {path: about.rpartition(" ")[2] for about, _, path in rows}

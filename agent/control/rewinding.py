"""Takes a run's files back to an earlier step, or to before one event."""

from collections.abc import Collection, Generator
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from ...store import events as ev
from ...store.errors import UserError
from ...store.log.database import Log
from ...store.log.runs import get_run
from ...store.records import Purpose
from ...store.state.run import fold
from ...store.state.summary import Summary
from ..files.branches.result import update_branch
from ..files.folder import Folder
from ..files.reverting import Revert, paths_to_rewind, rewind_to
from ..files.snapshots import EMPTY_TREE, Change
from ..files.workspace import Workspace
from .history import checkpoint_at, reading_snapshots, snapshots_of
from .locking import at_rest


class Rewind(NamedTuple):
    paths: list[str]  # restored, or about to be
    kept: list[str]  # left alone, because the operator has edited them since


def plan_rewind(log: Log, run_id: str, step: int) -> Rewind:
    """What `rewind` would do. It changes none of the user's files."""
    with _rewinding(log, run_id) as workspace:
        changes, kept = _to_step(workspace, step)
        return Rewind(_paths_to_write(workspace, changes), kept)


def rewind(log: Log, run_id: str, step: int) -> Rewind:
    """Restores the files as they were after a step, except those that the operator has edited since."""
    with _rewinding(log, run_id) as workspace:
        changes, kept = _to_step(workspace, step)
        done = _apply(workspace, "rewind", changes)
        update_branch(workspace, f"The files were rewound to {f'step {step}' if step else 'the start'}.")
        return Rewind(done.paths, [*kept, *done.kept])


def plan_undo(log: Log, run_id: str, event: int) -> Rewind:
    """What `undo` would do. It changes none of the user's files."""
    with _rewinding(log, run_id) as workspace:
        _, changes = _before_event(workspace, event)
        return Rewind(_paths_to_write(workspace, changes), [])


def undo(log: Log, run_id: str, event: int) -> Rewind:
    """Gives the files that a call or a restore changed the bytes that they had before it. This too can be undone."""
    with _rewinding(log, run_id) as workspace:
        done = _apply(workspace, *_before_event(workspace, event))
        update_branch(workspace, f"What event {event} did to the files was undone.")
        return done


def present_files(workspace: Workspace, paths: Collection[str] | None = None) -> str:
    """The run's files with the operator's latest edits, at these paths or at all. It logs nothing."""
    if not workspace.state.starting_point:
        return Folder(workspace).with_saves(paths)
    return workspace.snapshot() if workspace.copy.exists else workspace.state.tree


@contextmanager
def _rewinding(log: Log, run_id: str) -> Generator[Workspace]:
    """Gives the run's files, once whatever a dead runner left half done in its copy is finished."""
    from ..runner import finish_interrupted

    run = get_run(log, run_id)
    if not run.summary.goal.has_worker:
        raise UserError(f"Run {run.id} only judges a change, so there is nothing to take back.")
    if run.summary.starting_point and run.status == "success":
        kept = f" Its result is the branch {run.branch}." if run.branch else ""
        raise UserError(f"Run {run.id} has succeeded on a branch, so it keeps no copy and cannot be rewound.{kept}")
    if not Path(run.summary.project).is_dir():
        raise UserError(f"The workspace {run.summary.project} is gone. `goalkeep diff {run.id}` has the changes.")
    snapshots = snapshots_of(log, run.summary)
    with at_rest(log, run, "rewind") as journal, snapshots.in_use():
        with reading_snapshots(run.summary):
            snapshots.entries(journal.state.start or EMPTY_TREE)
        yield finish_interrupted(journal)


def _to_step(workspace: Workspace, step: int) -> Revert:
    checkpoint = checkpoint_at(workspace.state, step)
    return rewind_to(workspace, checkpoint, present_files(workspace, paths_to_rewind(workspace, checkpoint)))


def _paths_to_write(workspace: Workspace, changes: list[Change]) -> list[str]:
    """The paths of these changes, and of any that a crash kept from reaching the user's folder."""
    state = workspace.state
    if not state.starting_point:
        changes = changes + workspace.scope.changes(workspace.snapshots, state.files.folder, state.tree)
    return sorted({change.path for change in changes})


def _apply(workspace: Workspace, purpose: Purpose, changes: list[Change]) -> Rewind:
    """Logs the operator's edits at these paths, makes the changes, and writes them to the user's folder."""
    paths = set(_paths_to_write(workspace, changes))
    folder = None if workspace.state.starting_point else Folder(workspace)
    if folder:
        folder.sync_paths(paths, write=False)
    elif workspace.copy.exists:
        workspace.notice_edits()
    find = workspace.snapshots.find
    due = [change for change in changes if find(workspace.state.tree, change.path) == change.old]
    if due:
        workspace.restore(purpose, workspace.diff_by(due))
    kept = {change.path for change in changes} - {change.path for change in due}
    if folder:
        kept.update(folder.sync_paths(()))
    return Rewind(sorted(paths - kept), sorted(kept))


def _before_event(workspace: Workspace, seq: int) -> tuple[Purpose, list[Change]]:
    """The changes that take an event back. What comes back from a call or an undo counts as the operator's own."""
    log = workspace.journal.log
    run = workspace.state.id
    entry = next(log.read(run, after=max(seq, 1) - 1), None)
    event = entry.event if entry and entry.seq == seq else None
    if not isinstance(event, ev.Restored | ev.ToolReturned):
        raise UserError(f"Event {seq} of run {run} is no call or restore. `goalkeep log {run}` lists them.")
    before = fold(takewhile(lambda earlier: earlier.seq < seq, log.read(run)), Summary).tree
    wanted = workspace.scope.changes(workspace.snapshots, event.tree, before)
    now = present_files(workspace, [change.path for change in wanted])
    changes = [change._replace(old=workspace.snapshots.find(now, change.path)) for change in wanted]
    is_theirs = isinstance(event, ev.ToolReturned) or event.purpose in ("undo", "bring_back")
    return "bring_back" if is_theirs else "rewind", [change for change in changes if change.old != change.new]

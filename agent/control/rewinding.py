"""Takes a run's files back to an earlier step, or to before one event."""

from __future__ import annotations

from collections.abc import Generator
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from ...store import events as ev
from ...store.errors import UserError
from ...store.log.database import Log
from ...store.log.journal import Journal
from ...store.log.runs import get_run
from ...store.records import Purpose, TreeDiff
from ...store.state.run import fold
from ...store.state.summary import Summary
from ..files.going_back import way_to_rewind
from ..files.snapshots import EMPTY_TREE, Change
from ..files.workspace import Workspace
from .history import checkpoint_at, reading_snapshots, snapshots_of
from .locking import at_rest


class Rewind(NamedTuple):
    paths: list[str]  # restored, or about to be
    kept: list[str]  # left alone, because the operator has edited them since


def plan_rewind(log: Log, run_id: str, step: int) -> Rewind:
    """What `rewind` would do. It changes no file."""
    with _rewinding(log, run_id) as journal:
        checkpoint = checkpoint_at(journal.state, step)
        workspace, files = recovered(journal, restores=False), journal.state.files
        half_done = files.restoring.move if files.restoring else files.trial_swap
        begun = {change.path for change in workspace.changes(half_done)} if half_done else set[str]()
        changes, kept = way_to_rewind(workspace, checkpoint)
    return Rewind(sorted(begun | {change.path for change in changes}), [path for path in kept if path not in begun])


def rewind(log: Log, run_id: str, step: int) -> Rewind:
    """Restores the files as they were after a step, except those that the operator has edited since."""
    with _rewinding(log, run_id) as journal:
        checkpoint, since = checkpoint_at(journal.state, step), journal.state.seq
        workspace = recovered(journal)
        changes, kept = way_to_rewind(workspace, checkpoint)
        skipped = _apply(workspace, "rewind", changes)
        _update_branch(journal, workspace, f"The files were rewound to {f'step {step}' if step else 'the start'}.")
        return Rewind(_restored_since(journal, since), [*kept, *skipped])


def plan_undo(log: Log, run_id: str, event: int) -> Rewind:
    """What `undo` would do. It changes no file."""
    with _rewinding(log, run_id) as journal:
        return Rewind([change.path for change in _before_event(Workspace(journal), log, event)[1]], [])


def undo(log: Log, run_id: str, event: int) -> Rewind:
    """Gives the files that a call or a restore changed the bytes that they had before it. This too can be undone."""
    with _rewinding(log, run_id) as journal:
        since, workspace = journal.state.seq, recovered(journal)
        skipped = _apply(workspace, *_before_event(workspace, log, event))
        _update_branch(journal, workspace, f"What event {event} did to the files was undone.")
        return Rewind(_restored_since(journal, since), skipped)


def recovered(journal: Journal, *, restores: bool = True) -> Workspace:
    """The workspace, once whatever a dead runner left half done is finished. Without `restores`, it is only logged."""
    from ..runner import finish_interrupted
    from ..runtime import Runtime

    finish_interrupted(runtime := Runtime(journal), restores=restores)
    return runtime.workspace


@contextmanager
def _rewinding(log: Log, run_id: str) -> Generator[Journal]:
    run = get_run(log, run_id)
    if run.summary.starting_point and run.status == "success":
        kept = f" Its result is the branch {run.branch}." if run.branch else ""
        raise UserError(f"Run {run.id} has succeeded on a branch, so it keeps no copy and cannot be rewound.{kept}")
    if not Path(run.summary.project).is_dir():
        raise UserError(f"The workspace {run.summary.project} is gone. `goalkeep diff {run.id}` has the changes.")
    snapshots = snapshots_of(log, run.summary)
    with at_rest(log, run, "rewind") as journal, snapshots.in_use():
        with reading_snapshots(run.summary):
            snapshots.entries(journal.state.start or EMPTY_TREE)
        yield journal


def _apply(workspace: Workspace, purpose: Purpose, changes: list[Change]) -> list[str]:
    """Logs what is on disk at these paths, and makes the changes. Gives the paths that were in the way."""
    if not changes:
        return []
    state, find = workspace.state, workspace.snapshots.find
    found = (Change(change.path, find(state.tree, change.path), change.old) for change in changes)
    workspace.log_edits([change for change in found if change.old != change.new])
    return list(workspace.restore(purpose, workspace.move_by(changes)).skipped)


def _before_event(workspace: Workspace, log: Log, seq: int) -> tuple[Purpose, list[Change]]:
    """The changes that take an event back. What comes back from a call or an undo counts as the operator's own."""
    run = workspace.state.id
    entry = next(log.read(run, after=max(seq, 1) - 1), None)
    if not entry or entry.seq != seq or not isinstance(event := entry.event, ev.Restored | ev.ToolReturned):
        raise UserError(f"Event {seq} of run {run} is no call or restore. `goalkeep log {run}` lists them.")
    before = fold(takewhile(lambda earlier: earlier.seq < seq, log.read(run)), Summary).tree
    wanted = workspace.changes(TreeDiff(event.tree, before))
    now = workspace.snapshot_of([change.path for change in wanted])
    changes = [change._replace(old=workspace.snapshots.find(now, change.path)) for change in wanted]
    is_theirs = isinstance(event, ev.ToolReturned) or event.purpose in ("undo", "bring_back")
    return "bring_back" if is_theirs else "rewind", [change for change in changes if change.old != change.new]


def _restored_since(journal: Journal, seq: int) -> list[str]:
    """With the paths of a restore that was killed earlier, and has only now been finished."""
    return sorted({path for done in journal.log.events(journal.state.id, ev.Restored, seq) for path in done.paths})


def _update_branch(journal: Journal, workspace: Workspace, note: str) -> None:
    from ..loop.branching import update_branch

    if (result := journal.state.result) is None or result.tree != journal.state.tree:
        update_branch(journal, workspace, note)

"""A run's past: its diff, going back to a step, and forgetting it."""

from __future__ import annotations

import re
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from ...store import events as ev
from ...store.errors import UserError
from ...store.git import Git
from ...store.log.database import Log
from ...store.log.journal import Journal, Overtaken
from ...store.log.runs import Run, get_run, list_runs
from ...store.records import FileChange, Move, Purpose
from ...store.state.run import RunState, fold
from ...store.state.summary import Summary
from ..branches.refs import release_results
from ..branches.start import release_start
from ..sandbox.folders import remove_tree
from ..workspace.going_back import way_to_rewind
from ..workspace.snapshots import EMPTY_TREE, Change, Snapshots
from ..workspace.workspace import Workspace
from .locking import holding
from .own_changes import checkpoint_at, of_step, of_whole_run, unfinished_trial

_SNAPSHOT_ID = re.compile(r'"(?:tree|start|before|after)":"([0-9a-f]{40})"')


class Rewind(NamedTuple):
    paths: list[str]  # restored, or about to be
    kept: list[str]  # left alone, because the operator has edited them since


def diff(log: Log, summary: Summary, step: int | None = None, limit: int = -1) -> bytes:
    """The patch of the whole run or of one step. With a limit in bytes it is for reading, not for `git apply`."""
    snapshots = _snapshots(log, summary)
    with _snapshots_needed(summary), snapshots.in_use():
        before, changes = (
            of_whole_run(log, snapshots, summary) if step is None else of_step(log, snapshots, summary, step)
        )
        patch = snapshots.patch(before, snapshots.patched(before, changes), limit) if changes else b""
        return snapshots.with_sha256_ids(patch) if b"\nGIT binary patch\n" in patch and _uses_sha256(summary) else patch


def changed_files(log: Log, summary: Summary) -> tuple[FileChange, ...]:
    snapshots = _snapshots(log, summary)
    with _snapshots_needed(summary):
        _, changes = of_whole_run(log, snapshots, summary)
        return snapshots.describe(changes, limit=len(changes))


def swapped_files(log: Log, summary: Summary) -> tuple[str, ...]:
    """The paths at which a trial that was cut off has left other files than the worker's."""
    swap = unfinished_trial(log, summary)
    return tuple(change.path for change in _snapshots(log, summary).changes(swap.before, swap.after)) if swap else ()


def plan_rewind(log: Log, run_id: str, step: int) -> Rewind:
    """What `rewind` would do. It changes no file."""
    with _rewinding(log, run_id) as journal:
        checkpoint = checkpoint_at(journal.state, step)
        workspace, files = _recovered(journal, restores=False), journal.state.files
        half_done = files.restoring.move if files.restoring else files.trial_swap
        begun = {change.path for change in workspace.changes(half_done)} if half_done else set[str]()
        changes, kept = way_to_rewind(workspace, checkpoint)
    return Rewind(sorted(begun | {change.path for change in changes}), [path for path in kept if path not in begun])


def rewind(log: Log, run_id: str, step: int) -> Rewind:
    """Restores the files as they were after a step, except those that the operator has edited since."""
    with _rewinding(log, run_id) as journal:
        checkpoint, since = checkpoint_at(journal.state, step), journal.state.seq
        workspace = _recovered(journal)
        changes, kept = way_to_rewind(workspace, checkpoint)
        skipped = _make(workspace, "rewind", changes)
        _update_branch(journal, workspace, f"The files were rewound to {f'step {step}' if step else 'the start'}.")
        return Rewind(_restored_since(journal, since), [*kept, *skipped])


def plan_undo(log: Log, run_id: str, event: int) -> Rewind:
    """What `undo` would do. It changes no file."""
    with _rewinding(log, run_id) as journal:
        return Rewind([change.path for change in _before_event(Workspace(journal), log, event)[1]], [])


def undo(log: Log, run_id: str, event: int) -> Rewind:
    """Gives the files that a call or a restore changed the bytes that they had before it. This too can be undone."""
    with _rewinding(log, run_id) as journal:
        since, workspace = journal.state.seq, _recovered(journal)
        skipped = _make(workspace, *_before_event(workspace, log, event))
        _update_branch(journal, workspace, f"What event {event} did to the files was undone.")
        return Rewind(_restored_since(journal, since), skipped)


def forget(log: Log, run_id: str) -> None:
    """Deletes the run's events and its copy, and the snapshots and refs that no other run needs. Branches stay."""
    with _at_rest(log, get_run(log, run_id), "forget") as journal:
        state, home = journal.state, log.home
        workspace = state.project
        if state.files.restoring or state.files.trial_swap:  # a crash left the real files in the snapshots only
            with suppress(UserError, OSError):
                _recovered(journal)
        log.forget(run_id)
        remove_tree(home.run_folder(run_id))
        _release_refs(log, state)
        _snapshots(log, state).prune(lambda: _snapshots_of_runs(log, state.project))
        if state.simulated and Path(workspace).parent.parent == home.demos and not home.snapshots(workspace).exists():
            remove_tree(Path(workspace).parent)


def check_at_rest(log: Log, run: Run, verb: str) -> None:
    """Refuses while a runner, of this run or another, is using the same files."""
    for other in list_runs(log):
        if other.status == "running" and other.summary.lock_name == run.summary.lock_name:
            where = "" if other.id == run.id else " in the same workspace"
            raise UserError(
                f"Run {other.id} is live{where}. Wait for it, or `goalkeep stop {other.id}`, and then {verb}."
            )


@contextmanager
def _at_rest(log: Log, run: Run, verb: str) -> Generator[Journal]:
    check_at_rest(log, run, verb)
    with holding(log, run.summary.lock_name):
        yield Journal(log, get_run(log, run.id).id)  # it may have been forgotten while we waited


@contextmanager
def _rewinding(log: Log, run_id: str) -> Generator[Journal]:
    run = get_run(log, run_id)
    if run.summary.starting_point and run.status == "success":
        kept = f" Its result is the branch {run.branch}." if run.branch else ""
        raise UserError(f"Run {run.id} has succeeded on a branch, so it keeps no copy and cannot be rewound.{kept}")
    if not Path(run.summary.project).is_dir():
        raise UserError(f"The workspace {run.summary.project} is gone. `goalkeep diff {run.id}` has the changes.")
    snapshots = _snapshots(log, run.summary)
    with _at_rest(log, run, "rewind") as journal, snapshots.in_use():
        with _snapshots_needed(run.summary):
            snapshots.entries(journal.state.start or EMPTY_TREE)
        yield journal


@contextmanager
def _snapshots_needed(summary: Summary) -> Generator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(f"The snapshots of run {summary.id} cannot be read: {error}") from error


def _recovered(journal: Journal, *, restores: bool = True) -> Workspace:
    """The workspace, once whatever a dead runner left half done is finished. Without `restores`, it is only logged."""
    from ..loop import actions as act
    from ..loop.decide import recover
    from ..runner import perform
    from ..runtime import Runtime

    runtime = Runtime(journal)
    while (action := recover(journal.state)) and (restores or not isinstance(action, act.Restore | act.FinishRestore)):
        with suppress(Overtaken):
            perform(runtime, action)
    return runtime.workspace


def _make(workspace: Workspace, purpose: Purpose, changes: list[Change]) -> list[str]:
    """Logs what is on disk at these paths, and makes the changes. Gives the paths that were in the way."""
    if not changes:
        return []
    state, find = workspace.state, workspace.snapshots.find
    found = (Change(change.path, find(state.tree, change.path), change.old) for change in changes)
    workspace.log_edits([change for change in found if change.old != change.new])
    return list(workspace.restore(purpose, Move(state.tree, workspace.snapshots.patched(state.tree, changes))).skipped)


def _before_event(workspace: Workspace, log: Log, seq: int) -> tuple[Purpose, list[Change]]:
    """The changes that take an event back. What comes back from a call or an undo counts as the operator's own."""
    run = workspace.state.id
    entry = next(log.read(run, after=max(seq, 1) - 1), None)
    if not entry or entry.seq != seq or not isinstance(event := entry.event, ev.Restored | ev.ToolReturned):
        raise UserError(f"Event {seq} of run {run} is no call or restore. `goalkeep log {run}` lists them.")
    before = fold(takewhile(lambda earlier: earlier.seq < seq, log.read(run)), Summary).tree
    wanted = workspace.changes(Move(event.tree, before))
    now = workspace.snapshot_of([change.path for change in wanted])
    changes = [change._replace(old=workspace.snapshots.find(now, change.path)) for change in wanted]
    is_theirs = isinstance(event, ev.ToolReturned) or event.purpose in ("undo", "bring_back")
    return "bring_back" if is_theirs else "rewind", [change for change in changes if change.old != change.new]


def _restored_since(journal: Journal, seq: int) -> list[str]:
    """With the paths of a restore that was killed earlier, and has only now been finished."""
    events = (entry.event for entry in journal.log.read(journal.state.id, after=seq, only=[ev.Restored]))
    return sorted({path for event in events if isinstance(event, ev.Restored) for path in event.paths})


def _update_branch(journal: Journal, workspace: Workspace, note: str) -> None:
    from ..loop.branching import update_branch

    if (result := journal.state.result) is None or result.tree != journal.state.tree:
        update_branch(journal, workspace, note)


def _release_refs(log: Log, forgotten: RunState) -> None:
    if point := forgotten.starting_point:
        release_results(Git(point.checkout), forgotten.id)
        if forgotten.after:
            release_start(replace(point, id=forgotten.id))
        if not any(run.summary.starting_point == point for run in list_runs(log)):
            release_start(point)


def _snapshots(log: Log, summary: Summary) -> Snapshots:
    return Snapshots(log.home.snapshots(summary.project))


def _uses_sha256(summary: Summary) -> bool:
    is_there = Path(summary.project).is_dir()
    return is_there and Git(summary.project).ask("rev-parse", "--show-object-format") == "sha256"


def _snapshots_of_runs(log: Log, project: str) -> Iterator[str]:
    """Every snapshot that an event of the project's runs names."""
    for run in list_runs(log):
        after = 0
        while run.summary.project == project and (rows := log.rows(run.id, after)):
            yield from {tree for row in rows for tree in _SNAPSHOT_ID.findall(row.data)}
            after = rows[-1].seq

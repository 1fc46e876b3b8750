"""A run's past: its diff, going back to a step, and forgetting it."""

from __future__ import annotations

import re
import subprocess
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from ...store import events as ev
from ...store.errors import UserError
from ...store.git import Git
from ...store.log.database import Log
from ...store.log.journal import Journal
from ...store.log.runs import Run, get_run, list_runs
from ...store.records import FileChange, Move
from ...store.state.files import Checkpoint
from ...store.state.run import RunState, fold
from ...store.state.summary import Summary
from ..branches.refs import release_results
from ..branches.start import release_start
from ..sandbox.folders import remove_tree
from ..workspace.snapshots import EMPTY_TREE, Change, Snapshots
from ..workspace.workspace import Workspace
from .locking import holding

_SNAPSHOT_ID = re.compile(r'"(?:tree|start|before|after)":"([0-9a-f]{40})"')


class Rewind(NamedTuple):
    paths: list[str]  # restored, or about to be
    kept: list[str]  # left alone, because the operator has edited them since


def diff(log: Log, summary: Summary, step: int | None = None, limit: int = -1) -> bytes:
    """The patch of the whole run or of one step. With a limit in bytes it is for reading, not for `git apply`."""
    snapshots = _snapshots(log, summary)
    with _snapshots_needed(summary), snapshots.in_use():
        move, edits = _whole_run(log, summary) if step is None else _one_step(log, summary, step)
        changes = _changes(snapshots, move, edits)
        patch = snapshots.patch(move.before, snapshots.patched(move.before, changes), limit) if changes else b""
        return snapshots.with_sha256_ids(patch) if b"\nGIT binary patch\n" in patch and _uses_sha256(summary) else patch


def changed_files(log: Log, summary: Summary) -> tuple[FileChange, ...]:
    snapshots = _snapshots(log, summary)
    with _snapshots_needed(summary):
        changes = _changes(snapshots, *_whole_run(log, summary))
        return snapshots.describe(changes, limit=len(changes))


def plan_rewind(log: Log, run_id: str, step: int) -> Rewind:
    """What `rewind` would do."""
    with _rewinding(log, run_id, step) as (journal, checkpoint):
        workspace, state = Workspace(journal), journal.state
        now = workspace.snapshot()
        if state.checks.checking or (state.step and state.step.running):
            state.tree = now  # as recovery will find: the changes are the interrupted call's
        changes, kept = workspace.way_back(checkpoint, now)
    return Rewind([change.path for change in changes], kept)


def rewind(log: Log, run_id: str, step: int) -> Rewind:
    with _rewinding(log, run_id, step) as (journal, checkpoint):
        workspace = _settled(journal)
        changes, kept = workspace.way_back(checkpoint, workspace.snapshot())
        if not changes:
            if (result := journal.state.result) and result.tree != journal.state.tree:  # a rewind was killed
                _update_branch(journal, workspace, step)
            return Rewind([], kept)
        restored = workspace.roll_back("rewind", checkpoint)
        _update_branch(journal, workspace, step)
    return Rewind(list(restored.paths), [*kept, *restored.skipped])


def forget(log: Log, run_id: str) -> None:
    """Deletes the run's events and its copy, and the snapshots and refs that no other run needs. Branches stay."""
    with _at_rest(log, get_run(log, run_id), "forget") as journal:
        state, home = journal.state, log.home
        workspace = state.project
        if state.files.restoring or state.files.trial_swap:  # a crash left the real files in the snapshots only
            with suppress(UserError, OSError):
                _settled(journal)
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
def _rewinding(log: Log, run_id: str, step: int) -> Generator[tuple[Journal, Checkpoint]]:
    run = get_run(log, run_id)
    if run.summary.starting_point and run.status == "success":
        kept = f" Its result is the branch {run.branch}." if run.branch else ""
        raise UserError(f"Run {run.id} has succeeded on a branch, so it keeps no copy and cannot be rewound.{kept}")
    if not Path(run.summary.goal.workspace).is_dir():
        raise UserError(
            f"The workspace {run.summary.goal.workspace} is gone. `goalkeep diff {run.id}` has the changes."
        )
    with _at_rest(log, run, "rewind") as journal:
        checkpoint = _checkpoint(journal.state, step)
        with _snapshots_needed(run.summary):
            _snapshots(log, run.summary).entries(checkpoint.tree)
        yield journal, checkpoint


@contextmanager
def _snapshots_needed(summary: Summary) -> Generator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(f"The snapshots of run {summary.id} cannot be read: {error}") from error


def _settled(journal: Journal) -> Workspace:
    """The workspace, once whatever a dead runner left half done is finished."""
    from ..runner import tie_loose_ends
    from ..runtime import Runtime

    runtime = Runtime(journal)
    tie_loose_ends(runtime)
    return runtime.workspace


def _update_branch(journal: Journal, workspace: Workspace, step: int) -> None:
    from ..loop.branching import update_branch

    update_branch(journal, workspace, f"The files were rewound to {f'step {step}' if step else 'the start'}.")


def _release_refs(log: Log, forgotten: RunState) -> None:
    if point := forgotten.starting_point:
        release_results(Git(point.checkout), forgotten.id)
        if forgotten.after:
            release_start(replace(point, id=forgotten.id))
        if not any(run.summary.starting_point == point for run in list_runs(log)):
            release_start(point)


def _checkpoint(state: RunState, step: int) -> Checkpoint:
    if not state.files.checkpoints:
        raise UserError(f"Run {state.id} ended before its first snapshot, so it changed nothing.")
    if not 0 <= step <= state.spent.steps:
        raise UserError(f"Run {state.id} has no step {step}. Choose from 0, the start, to {state.spent.steps}.")
    return state.files.checkpoints[max(known for known in state.files.checkpoints if known <= step)]


def _snapshots(log: Log, summary: Summary) -> Snapshots:
    return Snapshots(log.home.snapshots(summary.project))


def _uses_sha256(summary: Summary) -> bool:
    asked = ["git", "-C", summary.goal.workspace, "rev-parse", "--show-object-format"]
    return subprocess.run(asked, capture_output=True).stdout.strip() == b"sha256"


def _whole_run(log: Log, summary: Summary) -> tuple[Move, list[Move]]:
    """Its first and last state, and the operator's edits in between."""
    events = (entry.event for entry in log.read(summary.id, only=[ev.OperatorEdited]))
    edits = [event.move for event in events if isinstance(event, ev.OperatorEdited)]
    return Move(summary.start or EMPTY_TREE, summary.tree or EMPTY_TREE), edits


def _one_step(log: Log, summary: Summary, step: int) -> tuple[Move, list[Move]]:
    state = Journal(log, summary.id).state
    after = _checkpoint(state, step)
    # Not the checkpoint of the step before, since a rewind may have come between them.
    before = fold(takewhile(lambda entry: entry.step < step, log.read(summary.id))).checkpoint if step else after
    return Move(before.tree, after.tree), state.files.operator_edits[before.edits : after.edits]


def _changes(snapshots: Snapshots, move: Move, edits: Sequence[Move]) -> list[Change]:
    """Without the files that only the operator changed, so that reversing the patch leaves their work alone."""
    changes = {change.path: change for change in snapshots.changes(move.before, move.after)}
    by_operator_alone = {path: change.old for path, change in changes.items()}
    for edit in edits:
        for change in snapshots.changes(edit.before, edit.after):
            if change.path in changes and by_operator_alone[change.path] == change.old:
                by_operator_alone[change.path] = change.new
    return [
        change
        for path, change in changes.items()
        if by_operator_alone[path] != change.new and ".git" not in path.split("/")
    ]


def _snapshots_of_runs(log: Log, project: str) -> Iterator[str]:
    """Every snapshot that an event of the project's runs names."""
    for run in list_runs(log):
        after = 0
        while run.summary.project == project and (rows := log.rows(run.id, after)):
            yield from {tree for row in rows for tree in _SNAPSHOT_ID.findall(row.data)}
            after = rows[-1].seq

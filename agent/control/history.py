"""A run's past: its diff, going back to a step, and forgetting it."""

from __future__ import annotations

import re
import shutil
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from ...store.errors import UserError
from ...store.journal import Journal
from ...store.log import Log
from ...store.records import FileChange
from ...store.runs import get_run, list_runs
from ...store.state import Checkpoint, RunState
from ...store.summary import Summary
from ..workspace.files import Workspace
from ..workspace.snapshots import EMPTY_TREE, Change, Snapshots
from .launch import holding


class Rewind(NamedTuple):
    paths: list[str]  # restored, or about to be
    kept: list[str]  # left alone, because the operator has edited them since


def diff(log: Log, summary: Summary, step: int | None = None, limit: int = -1) -> bytes:
    """The patch of the whole run or of one step. With a limit in bytes it is for reading, not for `git apply`."""
    snapshots, before, changes = _changes(log, summary, step)
    return snapshots.patch(before, snapshots.patched(before, changes), limit) if changes else b""


def changed_files(log: Log, summary: Summary) -> tuple[FileChange, ...]:
    snapshots, _, changes = _changes(log, summary, None)
    return snapshots.describe(changes, limit=len(changes))


def plan_rewind(log: Log, run_id: str, step: int) -> Rewind:
    """What `rewind` would do."""
    with _at_rest(log, run_id, "rewind") as journal:
        workspace = Workspace(journal)
        state = journal.state
        now = workspace.snapshot()
        if state.checking or (state.step and state.step.running):
            state.tree = now  # as recovery will find: the changes are the interrupted call's
        changes, kept = workspace.way_back(_checkpoint(state, step), now)
    return Rewind([change.path for change in changes], kept)


def rewind(log: Log, run_id: str, step: int) -> Rewind:
    from ..runner import tie_loose_ends
    from ..runtime import Runtime

    with _at_rest(log, run_id, "rewind") as journal:
        checkpoint, runtime = _checkpoint(journal.state, step), Runtime(journal)
        tie_loose_ends(runtime)
        _, kept = runtime.workspace.way_back(checkpoint, runtime.workspace.snapshot())
        restored = runtime.workspace.roll_back("rewind", checkpoint)
    return Rewind(list(restored.paths), [*kept, *restored.skipped])


def forget(log: Log, run_id: str) -> None:
    """Deletes the run's events, and every snapshot that no other run of its workspace needs."""
    with _at_rest(log, run_id, "forget") as journal:
        workspace, home = journal.state.goal.workspace, log.home
        log.forget(run_id)
        shutil.rmtree(home.run_folder(run_id), ignore_errors=True)
        others = [run.id for run in list_runs(log) if run.summary.goal.workspace == workspace]
        if others:
            Snapshots(home.snapshots(workspace)).keep_only(tree for other in others for tree in _trees(log, other))
        else:
            shutil.rmtree(home.snapshots(workspace), ignore_errors=True)
            if journal.state.simulated and Path(workspace).parent.parent == home.demos:
                shutil.rmtree(Path(workspace).parent, ignore_errors=True)


@contextmanager
def _at_rest(log: Log, run_id: str, verb: str) -> Generator[Journal]:
    run = get_run(log, run_id)
    if run.status == "running":
        raise UserError(f"Run {run.id} is live. `goalkeep stop {run.id}` before you {verb} it.")
    with holding(log, run.summary.goal.workspace):
        yield Journal(log, run_id)


def _checkpoint(state: RunState, step: int) -> Checkpoint:
    if not 0 <= step <= state.spent.steps or not state.checkpoints:
        raise UserError(f"Run {state.id} has no step {step}. Choose from 0, the start, to {state.spent.steps}.")
    return state.checkpoints[max(known for known in state.checkpoints if known <= step)]


def _changes(log: Log, summary: Summary, step: int | None) -> tuple[Snapshots, str, list[Change]]:
    snapshots = Snapshots(log.home.snapshots(summary.goal.workspace))
    before, after = summary.start or EMPTY_TREE, summary.tree or EMPTY_TREE
    if step is not None:
        state = Journal(log, summary.id).state
        before, after = _checkpoint(state, max(step - 1, 0)).tree, _checkpoint(state, step).tree
    return (
        snapshots,
        before,
        [change for change in snapshots.changes(before, after) if ".git" not in change.path.split("/")],
    )


def _trees(log: Log, run_id: str) -> set[str]:
    """Every snapshot that a run's events name."""
    trees: set[str] = set()
    after = 0
    while rows := log.rows(run_id, after):
        trees.update(
            tree for row in rows for tree in re.findall(r'"(?:tree|start|before|after)":"([0-9a-f]{40})"', row.data)
        )
        after = rows[-1].seq
    return trees

"""Deletes a run, and whatever only that run needed."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from ...store.errors import UserError
from ...store.git import Git
from ...store.log.database import Log
from ...store.log.runs import get_run, list_runs
from ...store.state.run import RunState
from ..files.branches.refs import release_results
from ..files.branches.start import release_start
from ..sandbox.folders import remove_tree
from .history import snapshots_of
from .locking import at_rest
from .rewinding import recovered

_SNAPSHOT_ID = re.compile(r'"(?:tree|start|before|after)":"([0-9a-f]{40})"')


def forget(log: Log, run_id: str) -> None:
    """Deletes the run's events and its copy, and the snapshots and refs that no other run needs. Branches stay."""
    with at_rest(log, get_run(log, run_id), "forget") as journal:
        state, home = journal.state, log.home
        workspace = state.project
        if state.files.restoring or state.files.trial_swap:  # a crash left the real files in the snapshots only
            with suppress(UserError, OSError):
                recovered(journal)
        log.forget(run_id)
        remove_tree(home.run_folder(run_id))
        _release_refs(log, state)
        snapshots_of(log, state).prune(lambda: _snapshots_of_runs(log, state.project))
        if state.simulated and Path(workspace).parent.parent == home.demos and not home.snapshots(workspace).exists():
            remove_tree(Path(workspace).parent)


def _release_refs(log: Log, forgotten: RunState) -> None:
    if point := forgotten.starting_point:
        release_results(Git(point.checkout), forgotten.id)
        if forgotten.after:
            release_start(replace(point, id=forgotten.id))
        if not any(run.summary.starting_point == point for run in list_runs(log)):
            release_start(point)


def _snapshots_of_runs(log: Log, project: str) -> Iterator[str]:
    """Every snapshot that an event of the project's runs names."""
    for run in list_runs(log):
        after = 0
        while run.summary.project == project and (rows := log.rows(run.id, after)):
            yield from {tree for row in rows for tree in _SNAPSHOT_ID.findall(row.data)}
            after = rows[-1].seq

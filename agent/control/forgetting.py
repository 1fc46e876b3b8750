"""Deletes a run, and whatever only that run needed."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from ...store.errors import UserError
from ...store.git import Git
from ...store.log.database import Log
from ...store.log.journal import Journal
from ...store.log.runs import get_run, list_runs
from ...store.records import snapshots_in
from ...store.state.run import RunState
from ..files.branches.refs import release_results
from ..files.branches.start import release_start
from ..files.disk import remove_tree
from ..files.snapshots import Node
from ..files.snapshots.restore import on_disk
from ..files.workspace import Workspace
from ..loop.endings import remove_unused_trees
from .history import snapshots_of
from .locking import at_rest


def forget(log: Log, run_id: str) -> None:
    """Deletes the run's events and its trees, and the snapshots and refs that no other run needs. Branches stay."""
    with at_rest(log, get_run(log, run_id), "forget") as journal:
        state = journal.state
        home = log.home
        remove_tree(home.run_folder(run_id))  # first, since on a full disk the log needs the room
        log.forget(run_id)
        if state.cycle:
            remove_unused_trees(log, state.cycle.watch)
        _release_refs(log, state)
        snapshots_of(log, state).prune(lambda: _snapshots_of_runs(log, state.project))
        if home.snapshots(state.project).exists():
            return
        remove_tree(home.landing_folder(state.project))
        if state.simulated and Path(state.project).parent.parent == home.demos:
            remove_tree(Path(state.project).parent)


def only_in_its_snapshots(log: Log, run_id: str) -> list[str]:
    """The user's files that the run has deleted or changed, and of which nothing else has their version."""
    journal = Journal(log, run_id)
    state = journal.state
    if state.starting_point or not state.start:
        return []
    with suppress(UserError, OSError):  # the folder or the snapshots may be gone already
        workspace = Workspace(journal)
        changes = workspace.snapshots.changes(workspace.original, state.tree)
        theirs = {change.path: change.old for change in changes if change.old}
        others = [
            run.summary.start for run in list_runs(log) if run.summary.project == state.project and run.id != run_id
        ]
        in_git = _in_git(state.project, theirs)

        def is_elsewhere(path: str, node: Node) -> bool:
            if path in in_git or on_disk(Path(state.project, path)) == node:
                return True
            return any(start and workspace.snapshots.find(start, path) == node for start in others)

        return [path for path, node in theirs.items() if not is_elsewhere(path, node)]
    return []


def _in_git(folder: str, files: dict[str, Node]) -> set[str]:
    """The paths whose bytes the user's repository has."""
    asked = "".join(f"{node.sha}\n" for node in files.values()).encode()
    answers = Git(folder).attempt("cat-file", "--batch-check", stdin=asked).stdout.splitlines()
    return {path for path, answer in zip(files, answers, strict=False) if not answer.endswith(b" missing")}


def _release_refs(log: Log, forgotten: RunState) -> None:
    point = forgotten.starting_point
    if point is None:
        return
    release_results(Git(point.checkout), forgotten.id)
    if forgotten.after:
        release_start(replace(point, id=forgotten.id))
    if not any(run.summary.starting_point == point for run in list_runs(log)):
        release_start(point)


def _snapshots_of_runs(log: Log, project: str) -> Iterator[str]:
    """Every snapshot that an event of the project's runs names."""
    for run in list_runs(log):
        if run.summary.project == project:
            yield from {tree for entry in log.read(run.id) for tree in snapshots_in(entry.event)}

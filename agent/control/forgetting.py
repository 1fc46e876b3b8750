"""Deletes a run or a batch, and whatever only that needed."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from ...store import events as ev
from ...store.errors import UserError
from ...store.git import Git
from ...store.log.batches import all_batches, batches_waiting_for, runs_of_batch
from ...store.log.database import Log
from ...store.log.journal import Journal
from ...store.log.runs import get_run, list_runs, runner_of
from ...store.records import snapshots_in
from ...store.state.summary import Summary
from ...store.text import some
from ..files.branches.refs import release_results
from ..files.branches.start import release_start
from ..files.cleanup import remove_unused_trees
from ..files.disk import remove_tree
from ..files.snapshots import Node
from ..files.snapshots.restore import on_disk
from ..files.workspace import Workspace
from ..spawning import wake
from .history import snapshots_of
from .locking import at_rest
from .stopping import RUNNER_TIMEOUT, stop_batch
from .telling import author


def forget(log: Log, run_id: str) -> None:
    """Deletes the run's events and its trees, and the snapshots and refs that no other run needs. Branches stay."""
    state = _delete_run(log, run_id)
    _free_what_is_unused(log, [state])
    for batch in batches_waiting_for(log, run_id):  # those runs now end, and say why
        wake(log, batch)


def forget_batch(log: Log, batch: str) -> None:
    """Forgets every run of a batch, also those that are still queued."""
    runs_at_rest(log, batch)
    stop_batch(log, batch, author())
    _free_what_is_unused(log, [_delete_run(log, run.id) for run in runs_of_batch(log, batch)])


def runs_at_rest(log: Log, batch: str) -> list[Summary]:
    """A batch's runs. It refuses while one of them is live."""
    runs = runs_of_batch(log, batch)
    live = [run.id for run in runs if not run.ending and runner_of(log, run)]
    if live:
        raise UserError(f"Run {some(live)} is live. `goalkeep stop --batch {live[0]}`, and then forget.")
    return runs


def _delete_run(log: Log, run_id: str) -> Summary:
    with at_rest(log, get_run(log, run_id), "forget") as journal:
        state = journal.state
        remove_tree(log.home.run_folder(run_id))  # first, since on a full disk the log needs the room
        if log.home.is_disk_full:
            log.home.reserve_file.unlink(missing_ok=True)
            snapshots_of(log, state).prune(partial(_snapshots_of_runs, log, state.project, besides=run_id))
        first = state.redo and log.summary(state.redo.of)
        if first and first.replaced_by == run_id and not get_run(log, run_id).landed:
            log.append(first.id, ev.Fitted(False, first.why_unfit))
        summary = get_run(log, run_id).summary
        own_starts = [copied.point for copied in log.events(run_id, ev.Copied) if copied.point != state.starting_point]
        log.forget(run_id)
        if state.cycle:
            remove_unused_trees(log, state.cycle.watch)
        if state.starting_point:
            release_results(Git(state.project), run_id)
        for point in own_starts:
            release_start(point)
        return summary


def _free_what_is_unused(log: Log, forgotten: list[Summary]) -> None:
    home = log.home
    in_use = {run.summary.starting_point for run in list_runs(log)}
    for point in {run.starting_point for run in forgotten} - in_use:
        if point:
            release_start(point)
    for batch in {run.batch for run in forgotten if run.batch} - set(all_batches(log)):
        log.lock_of(batch).wait_until_free(RUNNER_TIMEOUT)
        remove_tree(home.run_folder(batch))
        log.forget(batch)
    for project, run in {run.project: run for run in forgotten}.items():
        snapshots_of(log, run).prune(partial(_snapshots_of_runs, log, project))
        if home.snapshots(project).exists():
            continue
        remove_tree(home.landing_folder(project))
        remove_tree(home.hook_builds(project))
        if run.simulated and Path(project).parent.parent == home.demos:
            remove_tree(Path(project).parent)


def cannot_land_without(log: Log, ids: Collection[str]) -> list[str]:
    """The other runs that have begun on the result of one of these, which has yet to land."""
    runs = list_runs(log)
    unlanded = {run.id for run in runs if run.id in ids and run.standing not in ("landed", "replaced")}
    followers = [run for run in runs if run.id not in ids and unlanded.intersection(run.summary.needs)]
    return [run.id for run in followers if not run.summary.queued and run.standing in (None, "ready")]


def only_in_its_snapshots(log: Log, run_id: str) -> list[str]:
    """The user's files that the run has deleted or changed, and of which nothing else has their version."""
    journal = Journal(log, run_id)
    state = journal.state
    if state.starting_point or not state.start:
        return []
    with suppress(UserError, OSError):  # the folder or the snapshots may be gone already
        workspace = Workspace(journal)
        theirs = _replaced_versions(workspace)
        others = [
            run.summary.start for run in list_runs(log) if run.summary.project == state.project and run.id != run_id
        ]
        in_git = _in_git(state.project, [node.sha for _, node in theirs])

        def is_elsewhere(path: str, node: Node) -> bool:
            if node.sha in in_git or on_disk(Path(state.project, path)) == node:
                return True
            return any(start and workspace.snapshots.find(start, path) == node for start in others)

        return sorted({path for path, node in theirs if not is_elsewhere(path, node)})
    return []


def _replaced_versions(workspace: Workspace) -> set[tuple[str, Node]]:
    """The versions that the user had at the start or saved later, and that the run took away, even with approval."""
    state = workspace.state
    snapshots = workspace.snapshots
    versions = {(change.path, change.old) for change in snapshots.changes(state.start, state.tree)}
    for diff in state.files.operator_edits:
        for edit in workspace.scope.changes(snapshots, diff.before, diff.after):
            versions.discard((edit.path, edit.old))
            versions.add((edit.path, edit.new))
    return {(path, node) for path, node in versions if node and node != snapshots.find(state.tree, path)}


def _in_git(folder: str, ids: list[str]) -> set[str]:
    """Those of the files' ids that the user's repository has."""
    asked = "".join(f"{sha}\n" for sha in ids).encode()
    answers = Git(folder).attempt("cat-file", "--batch-check", stdin=asked).stdout.splitlines()
    return {sha for sha, answer in zip(ids, answers, strict=False) if not answer.endswith(b" missing")}


def _snapshots_of_runs(log: Log, project: str, besides: str = "") -> Iterator[str]:
    """Every snapshot that an event of the project's runs names."""
    for run in list_runs(log):
        if run.summary.project == project and run.id != besides:
            yield from {tree for entry in log.read(run.id) for tree in snapshots_in(entry.event)}

"""Fits runs together on a start, by the same train as `land` builds. It reads the log, and appends nothing to it.

The checks run in a folder that the caller names, so they need the main thread, and no lock. No branch or file changes.
"""

import secrets
from collections.abc import Generator, Sequence
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

from ...store.git import Git
from ...store.home import Home
from ...store.log.database import Log
from ...store.log.runs import get_run
from ...store.records import StartingPoint
from ..files.branches.commits import changes_between, commit, differences, with_entries
from ..files.branches.merging import merge_by_file
from ..files.branches.result import commit_change
from ..files.branches.start import at_commit, keep_start
from ..files.snapshots import Snapshots
from ..files.workspace import Workspace
from ..interrupts import Interrupts
from .candidates import Candidate, read_candidates
from .check_sandbox import CheckSandbox
from .rechecking import Rechecker
from .train import Failure, Train, build_train


def fit_runs(log: Log, start: StartingPoint, run_ids: Sequence[str], folder: Path) -> Train:
    """The train of these runs, in this order, on the start's HEAD. Its `fits` has an outcome for each.

    A run of another batch that one of them builds on is put in front of it, and has an outcome too.
    It raises UserError or OSError if the checks cannot be run at all.
    """
    empty, candidates = _empty_train(log, start, run_ids)
    sandbox = CheckSandbox(log.home, start, folder)
    with sandbox.snapshots.in_use():
        return build_train(empty, candidates, Rechecker(log, sandbox, empty.base))


def merge_runs(log: Log, start: StartingPoint, run_ids: Sequence[str]) -> Train:
    """As `fit_runs`, for runs that are known to fit. It runs no check."""
    empty, candidates = _empty_train(log, start, run_ids)
    return empty.with_runs(candidates)


@contextmanager
def start_from(home: Home, start: StartingPoint, train: Train) -> Generator[StartingPoint]:
    """A new start at the tip of a train that was built on `start`, with the rest of its uncommitted work.

    Log its run inside the block, before a `forget` can delete its snapshot.
    """
    git = train.git
    snapshots = Snapshots(home.snapshots(start.checkout))
    merged = merge_by_file(git, train.base, start.commit, train.tip)
    in_train = differences(git, merged.tree, train.tip)
    tree = with_entries(git, merged.tree, {path: in_train[path].new for path in merged.conflicts if path in in_train})
    with snapshots.in_use():
        point = at_commit(snapshots, start, train.tip, changes_between(git, snapshots, start.commit, tree))
        yield keep_start(replace(point, id=secrets.token_hex(6)))


def broken_checks(workspace: Workspace, others: Sequence[str], folder: Path, interrupts: Interrupts) -> list[Failure]:
    """Runs the checks of other runs on a redo's latest files, and gives those that fail.

    The redo's start has the others' changes. A check that the redo has too is not run again.
    """
    state = workspace.state
    log = workspace.journal.log
    point = workspace.project.point
    assert point
    own = commit_change(workspace.project, state.tree, "A claim\n")
    runs = (*(run for run in others if log.summary(run)), state.id)
    checker = Rechecker(log, CheckSandbox(log.home, point, folder, interrupts), own.parent)
    theirs = {key: check for key, check in checker.checks_of(runs).items() if state.id not in check.items}
    with workspace.snapshots.in_use():
        in_doubt = theirs.keys() - checker.passing_in_bulk(theirs, own.commit)
        return list(checker.failures(runs, own.commit, in_doubt))


def _empty_train(log: Log, start: StartingPoint, run_ids: Sequence[str]) -> tuple[Train, list[Candidate]]:
    git = Git(start.checkout)
    candidates = _with_earlier_batches(log, git, run_ids)
    return Train.on(git, _with_carried_files(git, start, candidates), candidates), candidates


def _with_earlier_batches(log: Log, git: Git, run_ids: Sequence[str]) -> list[Candidate]:
    found: dict[str, Candidate] = {}
    for candidate in read_candidates(log, git, [get_run(log, run).summary for run in run_ids]):
        for earlier in map(log.summary, candidate.needs):
            if earlier and earlier.batch != candidate.run.batch and earlier.id not in found:
                found |= {each.id: each for each in _with_ancestors(log, git, earlier.id)}
        found[candidate.id] = candidate
    return list(found.values())


def _with_ancestors(log: Log, git: Git, run_id: str) -> list[Candidate]:
    """A run, behind all that it builds on. One that was forgotten is passed over."""
    run = log.summary(run_id)
    if run is None:
        return []
    (candidate,) = read_candidates(log, git, [run])
    return [*(each for earlier in candidate.needs for each in _with_ancestors(log, git, earlier)), candidate]


def _with_carried_files(git: Git, start: StartingPoint, candidates: Sequence[Candidate]) -> str:
    """The start's HEAD, with the uncommitted files that the user will have to commit before these runs can land."""
    carried = {path for candidate in candidates if candidate.run.result for path in candidate.run.result.carried}
    uncommitted = differences(git, start.head, start.commit)
    entries = {path: new for path, (_, new) in uncommitted.items() if path in carried}
    if not entries:
        return start.head
    return commit(git, with_entries(git, start.head, entries), [start.head], "Uncommitted work\n")

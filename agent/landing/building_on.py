"""For a run that builds on others: makes a start with their results, and runs their checks on its claims."""

import time

from msgspec.structs import replace

from ...store import events as ev
from ...store.errors import UserError
from ...store.log.database import Log
from ...store.records import OTHERS, StartingPoint
from ...store.state.summary import Summary
from ..files.branches.message import branch_name
from ..files.branches.result import start_from_result
from ..files.branches.start import keep_start
from ..files.workspace import Workspace
from ..interrupts import Interrupts, Stopped
from .fitting import broken_checks, merge_runs, start_from
from .train import Train


def choose_start(workspace: Workspace) -> ev.Copied:
    """Settles what a run on a branch starts from, and what its branch will be called."""
    state = workspace.state
    log = workspace.journal.log
    point = state.starting_point
    assert point
    needed = [_finished(log, name) for name in state.needs]
    last = None if needed else _redo_with_the_rest(log, state)
    if last:
        *_, copied = log.events(last.id, ev.Copied)
        point = keep_start(replace(start_from_result(log, workspace.snapshots, last), id=state.id))
        return ev.Copied(point, branch_name(state), (*copied.train, last.id))
    if state.redo or len(needed) > 1:
        train = _train_under(log, point, state, needed)
        with start_from(log.home, point, train) as tip:
            return ev.Copied(tip, branch_name(state), train.runs)
    if needed:
        point = keep_start(replace(start_from_result(log, workspace.snapshots, needed[0]), id=state.id))
    return ev.Copied(point, branch_name(state))


def check_others(workspace: Workspace, interrupts: Interrupts) -> None:
    """Runs the checks of the runs that a redo started on, and logs them as one result."""
    state = workspace.state
    journal = workspace.journal
    version = state.version
    assert state.files.copied
    others = state.files.copied.train
    journal.append_if_current(ev.CheckBegan(OTHERS))
    began = time.monotonic()
    try:
        failures = broken_checks(workspace, others, journal.log.home.fitting_folder(state.id), interrupts)
    except Stopped:
        journal.append(ev.CheckInterrupted(OTHERS))
        return
    seconds = time.monotonic() - began
    journal.give_back(seconds)  # the other runs' checks do not count towards this one's `minutes`
    causes = [f"Your change breaks run {failure.owners[0]}. {failure.why}" for failure in failures]
    met = ev.Checked(OTHERS, "met", 1, "the other runs' checks pass", "", state.tree, version, round(seconds, 3))
    if causes:
        journal.append(replace(met, state="missing", progress=0, summary=causes[0], output="\n".join(causes[1:])))
    else:
        journal.append(met)


def _finished(log: Log, name: str) -> Summary:
    """A run that has a result to start from, or the redo that has replaced it."""
    run = log.summary(name)
    if run and run.replaced_by:
        run = log.summary(run.replaced_by)
    if run is None or not run.is_finished:
        raise UserError(f"This run was to start from the result of run {name}, and there is none.")
    return run


def _redo_with_the_rest(log: Log, run: Summary) -> Summary | None:
    """The last run of a redo's train, if it was itself redone on the rest. Its result is then the whole train."""
    if not (run.redo and run.redo.on):
        return None
    last = log.summary(run.redo.on[-1])
    return last if last and last.redo and last.is_finished and last.after == run.redo.on[:-1] else None


def _train_under(log: Log, start: StartingPoint, run: Summary, needed: list[Summary]) -> Train:
    """Merges the results that a run starts on. One that it needs must merge, and a redo's others may be gone."""
    under = [log.summary(name) for name in run.redo.on] if run.redo else []
    train = merge_runs(log, start, [other.id for other in (*under, *needed) if other and other.is_finished])
    for fit in train.fits:
        if fit.misfit not in (None, "empty") and any(fit.id == other.id for other in needed):
            raise UserError(f"This run was to start from the result of run {fit.id}, among others. {fit.why}")
    return train

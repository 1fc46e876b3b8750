"""Queues a batch, and goes on with what was held."""

import os
import signal
from collections.abc import Generator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

from msgspec.structs import replace

from ...store import events as ev
from ...store.errors import UserError
from ...store.git import find_checkout
from ...store.goal.contract import Goal
from ...store.log.batches import BATCH_PREFIX, all_batches, has_dispatcher
from ...store.log.database import Log
from ...store.log.queue import Queue
from ...store.log.runs import get_run
from ...store.probes import Probe
from ...store.records import EarlierAttempt, FinishedChange, Json, StartingPoint
from ...store.state.batch import MOST_RESTARTS, Batch
from ...store.state.summary import Summary
from ..files.branches.start import capture_start
from ..spawning import wake
from . import launch
from .redirected_output import files_printed_to
from .telling import author


@dataclass(frozen=True)
class Job:
    """What one queued run is to do. Its goal is on a branch."""

    goal: Goal
    goal_file: Path | None = None
    script: Json | None = None  # a demo's scripted models
    earlier: EarlierAttempt | None = None
    note: str = ""
    after: str | int | None = None  # a run's id, or the index of an earlier job of the same command
    probes: tuple[Probe, ...] = ()  # that stand from the start
    change: FinishedChange | None = None  # for its worker to mend
    point: StartingPoint | None = None  # the start that this change was made on


def enqueue(
    log: Log,
    jobs: Sequence[Job],
    *,
    total_usd: Decimal | None = None,
    after: str | None = None,
    batch: str | None = None,
) -> list[str]:
    """Records a run for each job, or for none, and leaves a dispatcher to start them. Returns their ids.

    They make a new batch, unless one is given. `after` is for each job that has none of its own.
    """
    starts = [launch.freeze_run(log, job.goal, goal_file=job.goal_file, script=job.script)[0] for job in jobs]
    afters = [after if job.after is None else job.after for job in jobs]
    name = batch or log.new_id(BATCH_PREFIX)
    ids: list[str] = []
    with _starting_points(log, jobs, afters) as points, log.transaction():
        if batch is None:
            log.append(name, ev.BatchStarted(author()))
        if total_usd is not None:
            log.append(name, ev.TotalCapSet(total_usd, author()))
        for job, started, point, earlier in zip(jobs, starts, points, afters, strict=True):
            its_after = ids[earlier] if isinstance(earlier, int) else earlier
            started = replace(started, batch=name, after=its_after, earlier=job.earlier, starting_point=point)
            started = replace(started, probes=job.probes, change=job.change)
            ids.append(log.new_id())
            log.append(ids[-1], started, *([ev.Messaged(author(), job.note)] if job.note else []))
    wake(log, name)
    return ids


def go_on(log: Log, only: str | None = None) -> list[str]:
    """Goes on with every batch that is held or has lost its dispatcher, or with one. Returns the runs that it moves.

    The runs that ended for the cause of a hold go back in the queue.
    """
    queue = Queue(log)
    batches = [batch for batch in stalled_batches(log) if only in (None, batch.id)]
    for batch in batches:
        _check_can_start(log, [*batch.queued, *batch.held_runs, *batch.crashed])
    moved: list[str] = []
    for name in [batch.id for batch in batches]:
        with log.transaction():
            _end_dispatcher(log, name)
            queue.refresh()
            batch = queue.batch(name)
            log.append(name, ev.BatchStarted(author(), tuple(run.id for run in batch.held_runs)))
            for run in batch.held_runs:
                log.append(run.id, ev.Requeued(afresh=not run.baselined))
        moved += [run.id for run in (*batch.held_runs, *batch.queued)]
        moved += [run.id for run in batch.crashed if batch.state.restarts[run.id] < MOST_RESTARTS]
        wake(log, name)
    return moved


def fit_again(log: Log, name: str | None) -> None:
    """Has a batch fitted afresh, after a result was taken out. Runs that a halt left waiting still wait."""
    batch = Queue(log).batch(name) if name else None
    if batch and batch.state.train and not (batch.state.is_stopped or batch.ready or batch.crashed):
        wake(log, name)


def stalled_batches(log: Log) -> list[Batch]:
    """Those that are held, or have work to do and no dispatcher."""
    queue = Queue(log)
    batches = map(queue.batch, all_batches(log))
    return [batch for batch in batches if batch.hold or (_has_work(batch) and not has_dispatcher(log, batch.id))]


def _end_dispatcher(log: Log, batch: str) -> None:
    """Kills the batch's dispatcher, whose old API key may be the cause of the hold. Its runners go on."""
    lock = log.lock_of(batch)
    holder = lock.holder()
    if holder and holder.run == batch and _is_dispatcher(holder.pid):
        with suppress(ProcessLookupError):
            os.kill(holder.pid, signal.SIGKILL)
        lock.wait_until_free(5)


def _is_dispatcher(pid: int) -> bool:
    """Tells a dispatcher from a command that holds its lock for a moment, while it starts one."""
    with suppress(OSError):
        return os.getsid(pid) == pid and pid != os.getpid()
    return False


def _has_work(batch: Batch) -> bool:
    """Of a batch that an older release made, only the queued runs count. Its results are not redone unasked."""
    if any(not batch.awaited_by(run) for run in batch.queued):
        return True
    state = batch.state
    if state.is_stopped or not state.has_started:
        return False
    can_mend = any(map(batch.may_restart, batch.crashed))
    has_failed_to_fit = state.train is not None and bool(state.train.fault)
    return bool(can_mend or batch.needs_fitting or has_failed_to_fit or batch.to_redo or not state.ended)


def _check_can_start(log: Log, runs: Sequence[Summary]) -> None:
    """Refuses if this shell could not start them. A checkout that is gone ends its own runs, and holds up no other."""
    kinds = {(run.goal.agent, run.goal.models, run.goal.sandbox, run.simulated, run.project): run for run in runs}
    for run in kinds.values():
        if Path(run.project).is_dir():
            launch.prepare_relaunch(log, run)


@contextmanager
def _starting_points(
    log: Log, jobs: Sequence[Job], afters: Sequence[str | int | None]
) -> Generator[list[StartingPoint]]:
    """The start of each job. The files of a repository are captured once, however many runs begin there."""
    checkouts = {workspace: str(find_checkout(workspace)) for workspace in {job.goal.workspace for job in jobs}}
    captured: dict[str, StartingPoint] = {}
    points: list[StartingPoint] = []
    with ExitStack() as stack:
        for job, after in zip(jobs, afters, strict=True):
            workspace = job.goal.workspace
            checkout = checkouts[workspace]
            if job.point:
                point = job.point
            elif after is None:
                if checkout not in captured:
                    start = capture_start(log.home, workspace, files_printed_to(workspace))
                    captured[checkout] = stack.enter_context(start)
                point = captured[checkout]
            elif isinstance(after, int):
                point = points[after]
            else:
                point = _start_of(log, after)
            if point.checkout != checkout:
                raise UserError(f"A run in {workspace} cannot start from the result of one in {point.checkout}.")
            points.append(point)
        yield points


def _start_of(log: Log, run_id: str) -> StartingPoint:
    run = get_run(log, run_id).summary
    point = run.starting_point
    if point is None or run.judges_users_files:
        raise UserError(f"Run {run_id} worked in place, so its result is in your files already. Leave out --after.")
    return point

"""Putting runs in the queue, taking over a queue that has no dispatcher, and waiting for it."""

from __future__ import annotations

import os
from collections.abc import Generator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

from msgspec.structs import replace

from ...store import events as ev
from ...store.errors import UserError
from ...store.git import find_checkout
from ...store.goal.contract import Goal
from ...store.log.database import Log
from ...store.log.locks import Holder, Lock, wait_until
from ...store.log.queue import Queue
from ...store.log.runs import Run, get_run, list_runs, newest_event, runner_of
from ...store.records import EarlierAttempt, Json, StartingPoint
from ..files.branches.start import capture_start
from . import launch
from .redirected_output import files_printed_to
from .telling import author

DISPATCHER = "goalkeep.agent.night.dispatcher"
POLL_SECONDS = 0.05


@dataclass(frozen=True)
class Job:
    """What one queued run is to do. Its goal is on a branch."""

    goal: Goal
    goal_file: Path | None = None
    script: Json | None = None  # a demo's scripted models
    earlier: EarlierAttempt | None = None
    note: str = ""


def enqueue(log: Log, jobs: Sequence[Job], *, total_usd: Decimal | None = None, after: str | None = None) -> list[str]:
    """Records a run for each job, or for none, and leaves a dispatcher to start them. Returns their ids."""
    starts = [launch.freeze_run(log, job.goal, goal_file=job.goal_file, script=job.script)[0] for job in jobs]
    batch, ids = log.new_id("q"), list[str]()
    with _starting_points(log, jobs, after) as points, _batch_lock(log, batch) as lock:
        assert lock
        with log.transaction():
            if total_usd is not None:
                log.append(batch, ev.TotalCapSet(total_usd, author()))
            for job, started in zip(jobs, starts, strict=True):
                point = points[job.goal.workspace]
                started = replace(started, batch=batch, after=after, earlier=job.earlier, starting_point=point)
                ids.append(log.new_id())
                log.append(ids[-1], started, *([ev.Messaged(author(), job.note)] if job.note else []))
        launch.spawn(DISPATCHER, log.home, batch, lock)
    return ids


def take_over(log: Log) -> list[str]:
    """Gives a dispatcher, with this shell's variables, to the queued runs that have none. Returns their ids."""
    queue = Queue(log)
    stranded = [run for run in queue.waiting if not queue.has_dispatcher(run.batch)]
    for summary in (get_run(log, run.id).summary for run in stranded):
        if Path(summary.project).is_dir():  # one that is gone ends its own run, and holds up no other
            launch.prepare_relaunch(log, summary)
    for batch in dict.fromkeys(run.batch for run in stranded if run.batch):
        with _batch_lock(log, batch) as lock:
            if lock:
                launch.spawn(DISPATCHER, log.home, batch, lock)
    return [run.id for run in stranded]


def wait_for_run(log: Log, run_id: str) -> Run:
    """Returns once the run has no runner, and will not get one unless a person acts."""

    def is_at_rest() -> bool:
        seen, run = newest_event(log), get_run(log, run_id)
        if run.status == "queued":
            return Queue(log).why_held(run_id) is not None and newest_event(log) == seen
        return runner_of(log, run.summary) is None

    wait_until(is_at_rest, float("inf"), POLL_SECONDS)
    return get_run(log, run_id)


def wait_for_all(log: Log) -> None:
    """Returns once nothing is live or able to start."""

    def is_at_rest() -> bool:
        seen = newest_event(log)  # if the log grows during the look, a run may have slipped past it
        is_idle = not Queue(log).is_moving and not any(runner_of(log, run.summary) for run in list_runs(log))
        return is_idle and newest_event(log) == seen

    wait_until(is_at_rest, float("inf"), POLL_SECONDS)


@contextmanager
def _starting_points(log: Log, jobs: Sequence[Job], after: str | None) -> Generator[dict[str, StartingPoint]]:
    """The start for each workspace. The files of a repository are captured once, however many runs begin there."""
    workspaces = list(dict.fromkeys(job.goal.workspace for job in jobs))
    if after:
        yield {workspace: _start_of(log, after, workspace) for workspace in workspaces}
        return
    with ExitStack() as stack:
        by_checkout: dict[object, StartingPoint] = {}
        for workspace in workspaces:
            if (checkout := find_checkout(workspace)) not in by_checkout:
                start = capture_start(log.home, workspace, files_printed_to(workspace))
                by_checkout[checkout] = stack.enter_context(start)
        yield {workspace: by_checkout[find_checkout(workspace)] for workspace in workspaces}


def _start_of(log: Log, run_id: str, workspace: str) -> StartingPoint:
    point = get_run(log, run_id).summary.starting_point
    if point is None:
        raise UserError(f"Run {run_id} worked in place, so its result is in your files already. Leave out --after.")
    if str(find_checkout(workspace)) != point.checkout:
        raise UserError(f"Run {run_id} works on {point.checkout}, so a run in {workspace} cannot start from it.")
    return point


@contextmanager
def _batch_lock(log: Log, batch: str) -> Generator[Lock | None]:
    """The lock that marks a batch's dispatcher as alive, or None if another has it."""
    lock = Lock(log.home.lock_file(batch))
    with log.explaining_faults():
        is_ours = lock.acquire(timeout=1)
    try:
        if is_ours:
            lock.sign(Holder(batch, os.getpid()))
        yield lock if is_ours else None
    finally:
        lock.release()

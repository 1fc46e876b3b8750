"""Stop and halt. They work even if the model or the runner does not answer."""

import os
import signal
from contextlib import suppress

from ...store import events as ev
from ...store.errors import LogError, UserError
from ...store.log.batches import BATCH_PREFIX, runs_of_batch
from ...store.log.database import Log
from ...store.log.journal import Journal
from ...store.log.locks import NOBODY, Lock, live_processes, wait_until
from ...store.log.runs import Run, get_run, list_runs, look_up_run, runner_of
from ...store.log.watches import HALT, HALTED, Watch, get_watch, is_halted, list_watches
from ..spawning import wake

RUNNER_TIMEOUT = 2
STOPPED = "Stopped by the operator."


def stop(log: Log, run_id: str, why: str = STOPPED) -> Run:
    """Stops a run, and returns once its processes are gone. A run that had already ended stays as it is."""
    was_live = get_run(log, run_id).status == "running"
    _ask_to_stop(log, run_id, why)
    run = _finish_stop(log, run_id, why)
    if was_live:
        wake(log, run.summary.batch)
    return run


def stop_batch(log: Log, batch: str, author: str) -> list[Run]:
    """Stops every run of a batch that has no ending, for good, and returns those runs."""
    with log.transaction():  # so that the dispatcher starts none in the place of another
        log.append(batch, ev.BatchStopped(author))
        runs = [run.id for run in runs_of_batch(log, batch) if not run.ending]
        for run_id in runs:
            _ask_to_stop(log, run_id, STOPPED)
    stopped = [_finish_stop(log, run_id, STOPPED) for run_id in runs]
    _wait_or_kill(log.lock_of(batch), RUNNER_TIMEOUT)  # it may be in the middle of a fitting
    return stopped


def halt(log: Log, author: str) -> list[Run]:
    """Stops every live run and watch, and blocks new ones. Returns the runs that it stopped.

    The log may still be of an older format. It is then migrated once the older processes are gone.
    """
    with suppress(LogError), log.transaction(RUNNER_TIMEOUT):  # a frozen runner may hold the log
        log.append(HALT, ev.HaltSet(True, author))
    older = _end_older_processes(log) if log.is_outdated else set[str]()
    log.migrate()
    runs = [run.id for run in list_runs(log) if run.status == "running" or run.id in older]
    for run_id in runs:
        _ask_to_stop(log, run_id, HALTED)
    stopped = [_finish_stop(log, run_id, HALTED) for run_id in runs]
    if not is_halted(log):
        log.append(HALT, ev.HaltSet(True, author))
    for lock, holder in live_processes(log.home).items():  # no dispatcher may go on after a quick `halt --off`
        if holder.run.startswith(BATCH_PREFIX):
            _wait_or_kill(lock, RUNNER_TIMEOUT)
    for watch in list_watches(log):
        if watch.pid or watch.id in older:
            stop_watch(log, watch, HALTED)
    return stopped


def lift_halt(log: Log, author: str) -> None:
    log.append(HALT, ev.HaltSet(False, author))


def stop_watch(log: Log, watch: Watch, why: str = STOPPED) -> None:
    """Ends the schedule, and the cycle that it is running."""
    if isinstance(watch.latest, ev.WatchEnded):
        return
    log.append(watch.id, ev.StopRequested(why))
    _wait_or_kill(log.lock_of(watch.id), 2 * RUNNER_TIMEOUT)
    ticks = list(log.events(watch.id, ev.WatchTicked))
    latest = ticks[-1] if ticks else ev.WatchTicked("waiting", cycles=0)
    cycle = latest.run and look_up_run(log, latest.run)
    if cycle and not cycle.summary.ending:  # an ended one may be forgotten at any moment
        stop(log, cycle.id, why)
    if not isinstance(get_watch(log, watch.id).latest, ev.WatchEnded):
        log.append(watch.id, ev.WatchEnded(why, latest.cycles))


def end_without_runner(log: Log, run_id: str, why: str, *first: ev.Event) -> None:
    """Ends a run as stopped, as its runner would have. The caller must hold its lock."""
    from ..files.workspace import Workspace
    from ..loop.endings import ended, log_ending
    from ..notify import notify
    from ..runner import finish_interrupted

    journal = Journal(log, run_id)
    if first:
        journal.append(*first)
    with suppress(UserError, OSError):  # the workspace may be gone; a resume will try again
        finish_interrupted(journal)
    log_ending(Workspace(journal), ended(journal.state, "stopped", why), forced=True)
    notify(log, run_id)


def _ask_to_stop(log: Log, run_id: str, why: str) -> None:
    with suppress(LogError), log.transaction(RUNNER_TIMEOUT):  # if the log is stuck, the runner is killed all the same
        status = get_run(log, run_id).status
        if status in ("running", "crashed"):  # a dispatcher then leaves the crashed one alone
            log.append(run_id, ev.StopRequested(why))
        elif status == "queued":
            log.append(run_id, ev.Ended("stopped", "HANDED OFF", why))


def _finish_stop(log: Log, run_id: str, why: str) -> Run:
    """Waits for the runner to exit, kills it if it does not, and logs the ending if it has not."""
    summary = get_run(log, run_id).summary

    def gone() -> bool:
        return wait_until(lambda: runner_of(log, summary) is None, RUNNER_TIMEOUT, 0.002)

    pid = None if gone() else runner_of(log, summary)
    if pid:
        _kill(pid)
        gone()  # its last thread frees the lock a moment after it shows as dead
    if get_run(log, run_id).status == "crashed":
        _end_crashed(log, run_id, summary.lock_name, why)
    return get_run(log, run_id)


def _end_older_processes(log: Log) -> set[str]:
    """Ends what an older goalkeep is running, and returns the ids. Every release takes SIGTERM as a stop."""
    names: set[str] = set()
    while processes := live_processes(log.home):  # one may have started another just before the halt
        for holder in processes.values():
            names.add(holder.run)
            with suppress(ProcessLookupError):
                os.kill(holder.pid, signal.SIGTERM)
        freed = [_wait_or_kill(lock, 2 * RUNNER_TIMEOUT) for lock in processes]
        if not all(freed):
            break
    return names


def _wait_or_kill(lock: Lock, seconds: float) -> bool:
    """Waits for a lock's holder to exit, and kills it if it does not. Returns whether the lock came free."""
    if lock.wait_until_free(seconds):
        return True
    holder = lock.holder()
    if holder and holder.run != NOBODY:
        _kill(holder.pid)
    return lock.wait_until_free(RUNNER_TIMEOUT)


def _end_crashed(log: Log, run_id: str, lock_name: str, why: str) -> None:
    from .locking import holding

    with holding(log, lock_name):
        if get_run(log, run_id).status == "crashed":
            end_without_runner(log, run_id, why)


def _kill(pid: int) -> None:
    from ..sandbox.process import kill_tree

    kill_tree(pid)

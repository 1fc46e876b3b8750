"""Stop and halt. They need nothing from the model, and nothing from the runner either."""

from __future__ import annotations

from contextlib import suppress

from ...store import events as ev
from ...store.errors import LogError, UserError
from ...store.log.database import Log
from ...store.log.journal import Journal
from ...store.log.locks import Lock, wait_until
from ...store.log.queue import Queue
from ...store.log.runs import Run, get_run, list_runs, look_up_run, runner_of
from ...store.log.watches import HALT, Watch, get_watch, is_halted, list_watches

RUNNER_TIMEOUT = 2
STOPPED = "Stopped by the operator."


def stop(log: Log, run_id: str, why: str = STOPPED) -> Run:
    """Stops a run, and returns once its processes are gone. A run that had already ended stays as it is."""
    _ask_to_stop(log, run_id, why)
    return _see_stopped(log, run_id, why)


def halt(log: Log, author: str) -> list[Run]:
    """Stops every live run and watch, and blocks new ones. Returns the runs that it stopped."""
    why = "Stopped by `goalkeep halt`."
    with suppress(LogError), log.transaction(RUNNER_TIMEOUT):  # a frozen runner may hold the log
        log.append(HALT, ev.HaltSet(True, author))
    live = [run.id for run in list_runs(log) if run.status == "running"]
    for run_id in live:
        _ask_to_stop(log, run_id, why)
    stopped = [_see_stopped(log, run_id, why) for run_id in live]
    if not is_halted(log):
        log.append(HALT, ev.HaltSet(True, author))
    _see_dispatchers_gone(log)
    for watch in list_watches(log):
        if watch.pid:
            stop_watch(log, watch, why)
    return stopped


def lift_halt(log: Log, author: str) -> None:
    log.append(HALT, ev.HaltSet(False, author))


def stop_watch(log: Log, watch: Watch, why: str = STOPPED) -> None:
    """Ends the schedule, and the cycle that it is running."""
    if isinstance(watch.latest, ev.WatchEnded):
        return
    log.append(watch.id, ev.StopRequested(why))
    lock = Lock(log.home.lock_file(watch.id))
    if not wait_until(lambda: lock.holder() is None, 2 * RUNNER_TIMEOUT) and watch.pid:
        _kill(watch.pid)
    tick = next((tick for tick in reversed([*log.events(watch.id, ev.WatchTicked)]) if tick.run), None)
    cycle = look_up_run(log, tick.run) if tick and tick.run else None
    if cycle and not cycle.summary.ending:  # an ended one may be forgotten at any moment
        stop(log, cycle.id, why)
    if not isinstance(get_watch(log, watch.id).latest, ev.WatchEnded):
        log.append(watch.id, ev.WatchEnded(why, tick.cycles if tick else 0))


def end_without_runner(log: Log, run_id: str, why: str, *first: ev.Event) -> None:
    """Ends a run as stopped, as its runner would have. The caller must hold its lock."""
    from ..files.workspace import Workspace
    from ..loop.endings import ended, log_ending
    from ..notify import notify
    from ..runner import finish_interrupted
    from ..runtime import Runtime

    journal = Journal(log, run_id)
    if first:
        journal.append(*first)
    with suppress(UserError, OSError):  # the workspace may be gone; a resume will try again
        finish_interrupted(Runtime(journal))
    log_ending(journal, Workspace(journal), ended(journal.state, "stopped", why), forced=True)
    notify(log, run_id)


def _ask_to_stop(log: Log, run_id: str, why: str) -> None:
    with suppress(LogError), log.transaction(RUNNER_TIMEOUT):  # if the log is stuck, the runner is killed all the same
        status = get_run(log, run_id).status
        if status == "running":
            log.append(run_id, ev.StopRequested(why))
        elif status == "queued":
            log.append(run_id, ev.Ended("stopped", "HANDED OFF", why))


def _see_stopped(log: Log, run_id: str, why: str) -> Run:
    """Waits for the runner to exit, kills it if it does not, and logs the ending if it has not."""
    summary = get_run(log, run_id).summary

    def gone() -> bool:
        return wait_until(lambda: runner_of(log, summary) is None, RUNNER_TIMEOUT, 0.002)

    if not gone() and (pid := runner_of(log, summary)):
        _kill(pid)
        gone()  # its last thread frees the lock a moment after it shows as dead
    if get_run(log, run_id).status == "crashed":
        _end_crashed(log, run_id, summary.lock_name, why)
    return get_run(log, run_id)


def _see_dispatchers_gone(log: Log) -> None:
    """Waits for the dispatchers to exit, or kills them, so that none goes on after a quick `halt --off`."""
    for lock in (Lock(log.home.lock_file(batch)) for batch in Queue(log).batches):
        if not wait_until(lambda lock=lock: lock.holder() is None, RUNNER_TIMEOUT) and (holder := lock.holder()):
            _kill(holder.pid)


def _end_crashed(log: Log, run_id: str, lock_name: str, why: str) -> None:
    from .locking import holding

    with holding(log, lock_name):
        if get_run(log, run_id).status == "crashed":
            end_without_runner(log, run_id, why)


def _kill(pid: int) -> None:
    from ..sandbox.process import kill_tree

    kill_tree(pid)

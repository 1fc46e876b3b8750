"""Waits for a run, for a batch, or for everything to come to rest."""

import math

from ...store.log.batches import BATCH_PREFIX, has_dispatcher
from ...store.log.database import Log
from ...store.log.locks import Lock, live_processes, wait_until
from ...store.log.queue import Queue
from ...store.log.runs import Run, get_run, newest_event, runner_of

POLL_SECONDS = 0.2


def wait_for_run(log: Log, run_id: str) -> Run:
    """Returns once the run has no runner, and will not get one unless a person acts."""
    queue = Queue(log)
    while True:
        while queue.will_move(run_id):
            wait_until(queue.refresh, math.inf, POLL_SECONDS)
        if get_run(log, run_id).status == "queued":
            _wait_for_exits(log)
        if not (queue.refresh() and queue.will_move(run_id)):
            break
    summary = get_run(log, run_id).summary
    wait_until(lambda: runner_of(log, summary) is None, math.inf, 0.01)
    return get_run(log, run_id)


def _wait_for_exits(log: Log) -> None:
    """A runner that has logged its ending may be about to start a dispatcher."""
    for lock, holder in live_processes(log.home).items():
        run = log.summary(holder.run)
        if run and (run.ending or run.queued):
            wait_until(lambda lock=lock, holder=holder: lock.holder() != holder, math.inf, 0.01)


def wait_for_batch(log: Log, batch: str) -> None:
    """Returns once it has neither a runner nor a dispatcher."""
    queue = Queue(log)

    def is_at_rest() -> bool:
        queue.refresh()
        return not queue.batch(batch).live and not has_dispatcher(log, batch)

    wait_until(is_at_rest, math.inf, POLL_SECONDS)


def wait_for_all(log: Log) -> None:
    """Returns once no runner and no dispatcher is alive. Each starts its successor before it exits."""
    while True:
        seen = newest_event(log)
        locks = _runners_and_dispatchers(log) or _runners_and_dispatchers(log)  # one look can miss a handoff
        if not locks and newest_event(log) == seen:
            return
        for lock in locks:
            wait_until(lambda lock=lock: lock.holder() is None, math.inf, POLL_SECONDS)


def _runners_and_dispatchers(log: Log) -> list[Lock]:
    holders = live_processes(log.home)
    return [lock for lock, (name, _) in holders.items() if name.startswith(BATCH_PREFIX) or log.summary(name)]

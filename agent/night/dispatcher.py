"""The process that one `queue` command leaves behind. It starts that command's runs as places come free.

usage: python -m goalkeep.agent.night.dispatcher STATE_FOLDER CONFIG_FOLDER BATCH

It inherits the batch's lock and the shell's variables, and exits once none of its runs is queued, or at a halt.
"""

from __future__ import annotations

import os
import sys
import time
from contextlib import suppress
from pathlib import Path

from ...store import events as ev
from ...store.errors import LogError, UserError
from ...store.home import Home
from ...store.log.database import Log
from ...store.log.locks import Holder
from ...store.log.queue import Queue
from ...store.log.runs import get_run
from ...store.log.watches import is_halted
from ..control import launch
from ..control.locking import holding
from ..notify import notify

POLL_SECONDS = 0.1
RETRY_SECONDS = 2


def dispatch(log: Log, batch: str) -> None:
    while True:
        try:
            if not _start_what_is_due(log, batch):
                return
            time.sleep(POLL_SECONDS)
        except (UserError, OSError) as error:  # a full disk or half-saved settings may be mended within the night
            if not log.home.log_file.exists():
                return
            with suppress(OSError):
                print(error, file=sys.stderr, flush=True)
            time.sleep(RETRY_SECONDS)


def _start_what_is_due(log: Log, batch: str) -> bool:
    """Starts the batch's runs that have a free place, and says whether to look again."""
    settings, queue = log.home.settings(), Queue(log)
    if is_halted(log) or not settings.enabled or not any(run.batch == batch for run in queue.waiting):
        return False
    for run in queue.next_to_start(settings.parallel):
        if run.batch == batch:
            _start(log, run.id, settings.parallel)
    return True


def _start(log: Log, run: str, parallel: int) -> None:
    with holding(log, run) as lock:
        first_event = _launched_or_ended(log, run)
        lock.sign(Holder(run, os.getpid()))
        with log.transaction():  # so that two dispatchers cannot take one place, nor a stop be missed
            if is_halted(log) or run not in (due.id for due in Queue(log).next_to_start(parallel)):
                return
            log.append(run, first_event)
        if isinstance(first_event, ev.Launched):
            launch.spawn(launch.RUNNER, log.home, run, lock)
        else:
            notify(log, run)


def _launched_or_ended(log: Log, run: str) -> ev.Launched | ev.Ended:
    """The event that launches the run or, if it can no longer start, the one that ends it until a person resumes it."""
    summary = get_run(log, run).summary
    try:
        return launch.prepare_relaunch(log, summary)
    except LogError:
        raise
    except UserError as error:
        return ev.Ended("needs_human", "HANDED OFF", str(error), "environment")


if __name__ == "__main__":
    dispatch(Log(Home(Path(sys.argv[1]), Path(sys.argv[2]))), sys.argv[3])

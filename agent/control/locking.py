"""Takes the lock on a run's files, or says who has it."""

from __future__ import annotations

import os
from collections.abc import Generator
from contextlib import contextmanager

from ...store.errors import UserError
from ...store.log.database import Log
from ...store.log.locks import Holder, Lock, wait_until

NOBODY = "-"  # signs a lock that is held for no run


@contextmanager
def holding(log: Log, workspace: str) -> Generator[Lock]:
    """The workspace's lock. It waits a moment for a runner that has ended its run and is on its way out."""
    lock = Lock(log.home.lock_file(workspace))

    def live_run() -> str | None:
        holder = lock.holder()
        summary = log.summary(holder.run) if holder else None
        return summary.id if summary and not summary.ending else None

    with log.explaining_faults():
        wait_until(lambda: lock.acquire(patience=0.05) or live_run(), 5)
    if lock.fd < 0:
        who = f"Run {run} is live" if (run := live_run()) else "Another goalkeep command is busy"
        stop = f" or end it with `goalkeep stop {run}`" if run else ""
        raise UserError(
            f"{who} in {workspace}. Wait for it{stop}, or work in a second checkout made with `git worktree add`."
        )
    try:
        lock.sign(Holder(NOBODY, os.getpid()))
        yield lock
    finally:
        lock.release()

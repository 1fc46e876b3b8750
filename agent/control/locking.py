"""Takes the lock on a run's files, or says who has it."""

import os
import time
from collections.abc import Callable, Generator
from contextlib import contextmanager
from pathlib import Path

from ...store.errors import UserError
from ...store.log.database import Log
from ...store.log.journal import Journal
from ...store.log.locks import NOBODY, Holder, Lock
from ...store.log.runs import Run, get_run

TIMEOUT = 5


@contextmanager
def holding(log: Log, name: str) -> Generator[Lock]:
    """Holds the lock on a workspace, or on a run on a branch. No folder around or inside a workspace may be locked."""
    lock = log.lock_of(name)
    _wait_for(log, name, lambda: lock.acquire(timeout=0.05))
    try:
        lock.sign(Holder(NOBODY, os.getpid()))
        for other in _nested_with(log, name):
            _wait_for(log, other, lambda other=other: not log.lock_of(other).holder())
        yield lock
    finally:
        lock.release()


def check_at_rest(log: Log, run: Run, verb: str) -> None:
    """Refuses while a runner, of this run or another, is using the same files."""
    other = _live_run(log, run.summary.lock_name)
    if other:
        where = "" if other == run.id else " in the same workspace"
        raise UserError(f"Run {other} is live{where}. Wait for it, or `goalkeep stop {other}`, and then {verb}.")


@contextmanager
def at_rest(log: Log, run: Run, verb: str) -> Generator[Journal]:
    """Holds the lock on the files of a run that has no runner, and gives its journal."""
    check_at_rest(log, run, verb)
    with holding(log, run.summary.lock_name):
        yield Journal(log, get_run(log, run.id).id)  # it may have been forgotten while we waited


def _wait_for(log: Log, name: str, is_free: Callable[[], bool]) -> None:
    """Waits a few seconds for a lock, as for a runner that is exiting. Raises at once if a live run holds it."""
    deadline = time.monotonic() + TIMEOUT
    with log.explaining_faults():
        while not is_free():
            run = _live_run(log, name)
            if run or time.monotonic() > deadline:
                raise UserError(_busy(name, run))
            time.sleep(0.005)


def _live_run(log: Log, name: str) -> str | None:
    holder = log.lock_of(name).holder()
    summary = log.summary(holder.run) if holder else None
    return summary.id if summary and not summary.ending else None


def _busy(name: str, run: str | None) -> str:
    where = f"in {name}" if name.startswith("/") else f"with run {name}"
    if not run:
        return f"Another goalkeep command is busy {where}. Wait for it."
    if run == name:
        return f"Run {run} is live. Wait for it, or end it with `goalkeep stop {run}`."
    return f"Run {run} is live {where}. Wait for it, or `goalkeep stop {run}`. A run with --branch need not wait."


def _nested_with(log: Log, name: str) -> list[str]:
    """The folders around a workspace, and those inside it that were ever locked. It adds this one to that record."""
    if not name.startswith("/"):
        return []
    with log.explaining_faults():
        note = log.home.lock_file(name).with_suffix(".folder")
        note.write_bytes(os.fsencode(name))
        noted = [os.fsdecode(other.read_bytes()) for other in note.parent.glob("*.folder")]
    around = [str(folder) for folder in Path(name).parents]
    inside = [folder for folder in noted if folder.startswith(f"{name}/")]
    return around + inside

"""Starts the detached processes: a runner, a watch, or the dispatcher of a batch."""

import os
import subprocess
import sys
import threading

from ..store.home import Home
from ..store.log.batches import batches_waiting_for
from ..store.log.database import Log
from ..store.log.locks import Holder, Lock, wait_until
from ..store.log.watches import is_halted

RUNNER = "goalkeep.agent.runner"
DISPATCHER = "goalkeep.agent.night.dispatcher"


def spawn(module: str, home: Home, name: str, lock: Lock, *arguments: str) -> None:
    """Starts the process for a run, a watch or a batch, which inherits the lock."""
    folder = home.run_folder(name)
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "runner.log").open("wb") as output:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", module, str(home.state), str(home.config), name, *arguments],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            pass_fds=[lock.fd],
            start_new_session=True,
        )
    lock.sign(Holder(name, process.pid))
    threading.Thread(target=process.wait, daemon=True).start()  # so that a console left open collects no zombies


def wake(log: Log, batch: str | None) -> None:
    """Gives a batch a dispatcher, with this process's key and variables, unless it has one or goalkeep is halted.

    Call it after logging what moves the batch. A dispatcher that was about to exit has then either seen that or gone.
    """
    if batch is None or is_halted(log):
        return
    lock = log.lock_of(batch)
    with log.explaining_faults():
        wait_until(lambda: lock.holder() or lock.acquire(timeout=0), seconds=5)
    if lock.fd < 0:
        return
    try:
        lock.sign(Holder(batch, os.getpid()))
        spawn(DISPATCHER, log.home, batch, lock)
    finally:
        lock.release()


def wake_around(log: Log, run: str, batch: str | None) -> None:
    """Wakes a run's batch, and every other in which a queued run waits for it."""
    for name in {batch, *batches_waiting_for(log, run)}:
        wake(log, name)


def crash_report(home: Home, run: str) -> str:
    """The last thing that a runner printed before it died, if anything."""
    if home.is_disk_full:  # it had nowhere to print
        return f"The disk that holds {home.state} is full: free some space. What was logged is safe."
    output = home.run_folder(run) / "runner.log"
    return output.read_text(errors="replace").strip().rpartition("\n")[2] if output.exists() else ""

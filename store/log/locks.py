"""File locks. The kernel frees one when its holder dies, which is how a crash is told from a live run."""

import fcntl
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from ..home import Home

NOBODY = "-"  # signs a lock that a command holds for itself


class Holder(NamedTuple):
    run: str  # the id of a run, a watch or a batch
    pid: int


def wait_until(condition: Callable[[], object], seconds: float, interval: float = 0.005) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() >= deadline:
            return False
        time.sleep(interval)
    return True


class Lock:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.fd = -1

    def acquire(self, timeout: float) -> bool:
        self.path.parent.mkdir(exist_ok=True)
        fd = os.open(self.path, os.O_RDWR | os.O_CREAT, 0o600)
        if not wait_until(lambda: _try_lock(fd, fcntl.LOCK_EX), timeout, interval=0.001):
            os.close(fd)
            return False
        self.fd = fd
        return True

    def sign(self, holder: Holder) -> None:
        # One write of a fixed width, so that a reader never sees half of it.
        os.pwrite(self.fd, f"{holder.run} {holder.pid}".ljust(64).encode(), 0)

    def release(self) -> None:
        """Closes this process's descriptor. A child that inherited `fd` keeps the lock."""
        if self.fd >= 0:
            os.close(self.fd)
            self.fd = -1

    def holder(self) -> Holder | None:
        try:
            file = self.path.open()
        except FileNotFoundError:
            return None
        with file:
            if _try_lock(file.fileno(), fcntl.LOCK_SH):
                return None
            signature = file.read()
        if not signature:  # it has only just been taken
            return Holder(NOBODY, 0)
        run, pid = signature.split()
        return Holder(run, int(pid))

    def wait_until_free(self, seconds: float) -> bool:
        return wait_until(lambda: self.holder() is None, seconds)


def live_processes(home: Home) -> dict[Lock, Holder]:
    """Every runner, dispatcher and watch that is alive, by the lock that it holds."""
    found: dict[Lock, Holder] = {}
    for path in sorted(home.locks.glob("*")):
        lock = Lock(path)
        holder = lock.holder()
        if holder and holder.run != NOBODY:
            found[lock] = holder
    return found


def _try_lock(fd: int, mode: int) -> bool:
    try:
        fcntl.flock(fd, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True

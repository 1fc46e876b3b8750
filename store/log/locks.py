"""File locks. The kernel frees one when its holder dies, which is how a crash is told from a live run."""

from __future__ import annotations

import fcntl
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple


class Holder(NamedTuple):
    run: str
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
            run, pid = file.read().split() or ("", "0")
            return Holder(run, int(pid))


def _try_lock(fd: int, mode: int) -> bool:
    try:
        fcntl.flock(fd, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True

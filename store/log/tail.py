"""Waking when the log grows.

A change to SQLite's own files is announced before its commit can be read, so writers ring a doorbell after they
commit. A reader asks for everything after what it has seen, so a missed ring costs time and never an event.
"""

import threading
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import suppress

from ..home import Home
from .database import Log
from .rows import Row


class Listener:
    """Looks at the doorbell's time once a step. That costs as little as watchfiles, which takes two steps to tell."""

    def __init__(self, home: Home, step: float, timeout: float) -> None:
        self.closed = threading.Event()
        self._doorbell = home.doorbell
        self._step = step
        self._timeout = timeout
        self._heard = self._last_ring()

    def wait(self) -> None:
        """Returns at the next ring, or after the timeout."""
        deadline = time.monotonic() + self._timeout
        while not self.closed.is_set() and time.monotonic() < deadline:
            time.sleep(self._step)
            if self.has_rung():
                return

    def has_rung(self) -> bool:
        before = self._heard
        self._heard = self._last_ring()
        return self._heard != before

    def _last_ring(self) -> int | None:
        with suppress(OSError):
            return self._doorbell.stat().st_mtime_ns


def rings(home: Home) -> Iterator[None]:
    """Yields at once, after every commit, and now and then unasked, since a runner that exits rings no doorbell."""
    listener = Listener(home, step=0.01, timeout=0.1)
    while True:
        yield
        listener.wait()


async def async_rings(home: Home) -> AsyncIterator[None]:
    """The same for the console, which is left open all day and so wakes less often."""
    import asyncio

    listener = Listener(home, step=0.03, timeout=3)
    try:
        while True:
            yield
            await asyncio.to_thread(listener.wait)
    finally:
        listener.closed.set()  # or else quitting would wait for the thread's timeout


def follow(log: Log, run: str, until: Callable[[], bool], after: int = 0) -> Iterator[Row]:
    """Every event of a run, as it comes, up to the last one appended before `until` came true."""
    for _ in rings(log.home):
        finished = until()
        while rows := log.rows(run, after):
            yield from rows
            after = rows[-1].seq
        if finished:
            return

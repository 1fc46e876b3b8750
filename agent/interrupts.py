"""Breaks the runner out of whatever it is waiting for, on a stop or at a deadline.

It uses signals, so it needs nothing from the code that is blocked, be that a `sleep` or a stream that only pings.
"""

import signal
import threading
import time
from collections.abc import Generator
from contextlib import contextmanager, suppress

from ..store.errors import LogError
from ..store.home import Home
from ..store.log.database import Log

POLL_SECONDS = 0.01
IDLE_POLL_SECONDS = 0.5  # during a long pause, which may last all night
LONG_PAUSE = 10


# Not Exceptions, so that no library on the stack catches them.
class Stopped(BaseException):
    pass


class TimedOut(BaseException):
    pass


class Interrupts:
    """Interrupts the main thread, and only inside `allowed`, so that appends and file writes are never cut short."""

    def __init__(self) -> None:
        self.stopping = False
        self._busy_from = 0.0  # the end of a long pause
        self._deadline: float | None = None

    def watch(self, home: Home, run: str, after: int) -> None:
        """Takes a stop event in the log, SIGTERM, SIGINT or SIGHUP as a stop from now on."""
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, self._on_stop)
        threading.Thread(target=self._watch_log, args=(home, run, after), daemon=True).start()

    @contextmanager
    def allowed(self, seconds: float) -> Generator[None]:
        """Lets the block be ended by `Stopped`, or by `TimedOut` after these seconds."""
        previous = signal.signal(signal.SIGALRM, self._on_alarm)
        try:
            self._deadline = time.monotonic() + seconds
            signal.setitimer(signal.ITIMER_REAL, max(seconds, 0.001), 0.05)
            if self.stopping:
                raise Stopped
            yield
        finally:
            self._deadline = None
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, previous if callable(previous) else self._on_alarm)

    def pause(self, seconds: float) -> None:
        if seconds > LONG_PAUSE:
            self._busy_from = time.monotonic() + seconds
        with suppress(TimedOut), self.allowed(seconds):
            time.sleep(max(seconds, 0))

    def _on_stop(self, *_: object) -> None:
        self.stopping = True
        if self._deadline is not None:
            self._deadline = None
            raise Stopped

    def _on_alarm(self, *_: object) -> None:
        if self._deadline is not None and time.monotonic() >= self._deadline:
            self._deadline = None
            raise TimedOut

    def _watch_log(self, home: Home, run: str, after: int) -> None:
        with suppress(LogError):  # the main thread meets the same fault, and reports it
            log = Log(home)
            while not log.rows(run, after, limit=1, kinds=["stop_requested"]):
                is_idle = time.monotonic() + IDLE_POLL_SECONDS < self._busy_from
                time.sleep(IDLE_POLL_SECONDS if is_idle else POLL_SECONDS)
            signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)

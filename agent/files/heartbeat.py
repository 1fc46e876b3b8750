"""Records until when a runner was at work on the files. After a crash, what changed later is the operator's."""

from __future__ import annotations

import threading
from collections.abc import Generator
from contextlib import contextmanager, suppress
from pathlib import Path

BEAT_SECONDS = 0.05


class Heartbeat:
    """Keeps touching a file, whose time is by the same clock as the changes that it is compared with."""

    def __init__(self, file: Path) -> None:
        self._file = file

    @contextmanager
    def beating(self) -> Generator[None]:
        done = threading.Event()
        threading.Thread(target=self._beat_until, args=(done,), daemon=True).start()
        try:
            yield
        finally:
            done.set()
            self._beat()

    def stopped_by_ns(self) -> int:
        """The moment by which the last runner's commands had ended, or 0 if that is not known."""
        with suppress(OSError):
            return self._file.stat().st_mtime_ns + int(2 * BEAT_SECONDS * 1e9)
        return 0

    def _beat_until(self, done: threading.Event) -> None:
        self._beat()
        while not done.wait(BEAT_SECONDS):
            self._beat()

    def _beat(self) -> None:
        with suppress(OSError):  # with no beat, more is left alone as the operator's
            self._file.touch()

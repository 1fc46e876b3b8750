"""One run's view of the log: its state, kept up with every event that anyone appends."""

from __future__ import annotations

import time
from collections.abc import Generator
from contextlib import contextmanager

from ..events import Event
from ..state.run import RunState, fold
from .database import Log


class Overtaken(Exception):
    """Someone else appended to the run since its state was read, so what was decided may no longer be right."""


class Journal:
    def __init__(self, log: Log, run: str) -> None:
        self.log = log
        self.state: RunState = fold(log.read(run))
        self._zero: float | None = None

    def start_clock(self) -> None:
        """Counts time towards the `minutes` cap from now on, by a clock that cannot jump."""
        self._zero = time.monotonic() - self.state.spent.minutes * 60

    @property
    def worked(self) -> float:
        return self.state.spent.minutes * 60 if self._zero is None else time.monotonic() - self._zero

    def catch_up(self) -> bool:
        before = self.state.seq
        for entry in self.log.read(self.state.id, after=before):
            self.state.apply(entry)
        return self.state.seq > before

    def append(self, *events: Event) -> None:
        """Records what has happened, whatever else has."""
        self.log.append(self.state.id, *events, worked=self.worked)
        self.catch_up()

    @contextmanager
    def unchanged_since(self, seq: int) -> Generator[None]:
        """A transaction that goes ahead only if `seq` is still the run's last event."""
        with self.log.transaction():
            self.catch_up()
            if self.state.seq != seq:
                raise Overtaken
            yield

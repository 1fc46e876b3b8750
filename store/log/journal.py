"""One run's view of the log: its state, kept up with every event that anyone appends."""

import time
from collections.abc import Callable, Generator
from contextlib import contextmanager

from ..events import Event
from ..state.run import RunState, fold
from .database import Log
from .rows import redacted


class Overtaken(Exception):
    """Someone else appended to the run since its state was read, so what was decided may no longer be right."""


class Journal:
    def __init__(self, log: Log, run: str) -> None:
        self.log = log
        self.state: RunState = fold(log.read(run))
        self.decided_at = self.state.seq  # the state from which the present action was decided
        self.redact: Callable[[str], str] = str  # takes the project's secrets out of what an event quotes
        self._zero: float | None = None

    def start_clock(self) -> None:
        """Counts time towards the `minutes` cap from now on, by a clock that cannot jump."""
        self._zero = time.monotonic() - self.state.spent.minutes * 60

    @property
    def worked(self) -> float:
        return self.state.spent.minutes * 60 if self._zero is None else time.monotonic() - self._zero

    def give_back(self, seconds: float) -> None:
        """Takes the seconds that have just passed off the clock."""
        if self._zero is not None:
            self._zero += seconds

    @property
    def seconds_left(self) -> float:
        # The log keeps milliseconds, so a little more makes sure that it shows the cap as reached.
        return self.state.goal.budget.minutes * 60 + 0.002 - self.worked

    def catch_up(self) -> bool:
        before = self.state.seq
        for entry in self.log.read(self.state.id, after=before):
            self.state.apply(entry)
        return self.state.seq > before

    def append(self, *events: Event) -> None:
        """Logs the events, even if someone else has appended meanwhile."""
        events = redacted(events, self.redact)
        with self.log.transaction():
            self.catch_up()
            self.log.append(self.state.id, *events, worked=self.worked, state=self.state)

    def append_if_current(self, *events: Event) -> None:
        """Logs the events, or raises Overtaken if the run has changed since they were decided on."""
        with self.if_current():
            self.append(*events)

    @contextmanager
    def if_current(self) -> Generator[None]:
        """A transaction that goes ahead only if `decided_at` is still the run's last event."""
        with self.log.transaction():
            self.catch_up()
            if self.state.seq != self.decided_at:
                raise Overtaken
            yield

"""The meter. Every paid request goes through it: reserve its worst case, send it, settle its cost."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import TypeVar

from ....store import events as ev
from ....store.log.batches import room_in_batch
from ....store.log.journal import Journal
from ....store.log.runs import runs_in_a_call
from ....store.records import Cost, Role
from ....store.settings import Settings
from ....store.state.summary import Summary
from ...interrupts import Interrupts, Stopped, TimedOut
from ..base import ModelError, Reply, Reported
from .budget import SharedRoom, room_for
from .reservations import FREE, Quote, reserve, settle
from .retries import after_failure

LONGEST_CALL: dict[Role, float] = {"worker": 1800, "evaluator": 120, "reviewer": 900}
# What a call still gets once the `minutes` cap is reached.
LEAST_SECONDS: dict[Role, float] = {"worker": 0, "evaluator": 20, "reviewer": 20}
POLL_SECONDS = 0.05

R = TypeVar("R", bound=Reply)


@dataclass(frozen=True)
class Meter:
    journal: Journal
    interrupts: Interrupts
    settings: Settings

    def send(self, quote: Quote, send: Callable[[int], R]) -> tuple[R, Cost] | None:
        """Makes one attempt. `send` gets the limit on the reply's tokens, and may raise ModelError.

        Returns the reply and its cost. The caller logs them at once, which settles the reservation.
        A cap or a failure is logged here, with the retry or the escalation that follows, and gives None.
        """
        reserved = self._reserve(quote)
        if isinstance(reserved, ev.CapReached):
            return None
        timeout = min(LONGEST_CALL[quote.role], self._seconds_left(quote.role))
        cost_if_stopped = FREE
        began = time.monotonic()
        try:
            with self.interrupts.allowed(timeout):
                cost_if_stopped = settle(quote, reserved.max_tokens, Reported())
                reply = send(reserved.max_tokens)
        except Stopped:
            message = "The run was stopped during the call."
            self.journal.append(ev.ModelFailed(quote.role, message, cost_if_stopped))
        except TimedOut:
            too_slow = ModelError("The reply did not end in time.", "transient", Reported())
            self._log_failure(quote, reserved, too_slow)
        except ModelError as error:
            if error.kind == "transient" and error.billed is None:
                self._spare_minutes(began)
            self._log_failure(quote, reserved, error)
        else:
            return reply, settle(quote, reserved.max_tokens, reply.usage)
        return None

    def back_off(self, seconds: float) -> None:
        """Pauses before a retry."""
        began = time.monotonic()
        if not self.journal.state.batch:
            seconds = min(seconds, self.journal.seconds_left)
        try:
            self.interrupts.pause(seconds)
        finally:
            self._spare_minutes(began)
        self.journal.append(ev.BackedOff())

    def _spare_minutes(self, since: float) -> None:
        """Waiting for the API costs a run in a batch no `minutes`."""
        if self.journal.state.batch:
            self.journal.give_back(time.monotonic() - since)

    def shared_room(self) -> SharedRoom:
        """The most that could be left under the caps that the run shares, once live runs have settled their calls.

        A dead runner's reservation is spent.
        """
        if not self._shared_room_after(()):
            return {}
        return self._shared_room_after(runs_in_a_call(self.journal.log))

    def _shared_room_after(self, settling: Sequence[Summary]) -> SharedRoom:
        """What is neither spent nor reserved under the daily cap, a watch's and a queue's, once these calls end."""
        log = self.journal.log
        state = self.journal.state
        if state.simulated:
            return {}
        daily: list[Decimal] = []
        if self.settings.daily_usd is not None:
            daily.append(self.settings.daily_usd - log.spent_today() + _reserved(settling))
        if cycle := state.cycle:
            of_the_watch = [run for run in settling if run.cycle and run.cycle.watch == cycle.watch]
            daily.append(cycle.daily_usd - log.spent_today(cycle.watch) + _reserved(of_the_watch))
        room = {"daily_usd": min(daily)} if daily else {}
        total = room_in_batch(log, state.batch) if state.batch else None
        if total is not None:
            room["total_usd"] = total + _reserved([run for run in settling if run.batch == state.batch])
        return room

    def _reserve(self, quote: Quote) -> ev.Reserved | ev.CapReached:
        """Reads the shared caps and reserves in one transaction, so no two runs can take the same room."""
        journal = self.journal
        deadline = time.monotonic() + self._seconds_left(quote.role)
        while True:
            with journal.if_current():
                planned = self._plan(quote, deadline)
                journal.append(planned)
            if not isinstance(planned, ev.RoomAwaited):
                return planned
            journal.decided_at = journal.state.seq
            while isinstance(self._plan(quote, deadline), ev.RoomAwaited):
                self.interrupts.pause(POLL_SECONDS)

    def _plan(self, quote: Quote, deadline: float) -> ev.Reserved | ev.CapReached | ev.RoomAwaited:
        """The reservation or the cap. It is a wait if only other runs' open calls are in the way."""
        state = self.journal.state
        shared = self._shared_room_after(())
        now = reserve(quote, room_for(state, quote.role, shared))
        fits_whole = isinstance(now, ev.Reserved) and now.max_tokens == quote.wanted_tokens
        if fits_whole or not shared:
            return now
        later = reserve(quote, room_for(state, quote.role, self.shared_room()))
        if later == now or isinstance(later, ev.CapReached):
            return later
        if time.monotonic() >= deadline:
            return ev.CapReached(quote.role, "minutes")
        tightest_cap = min(shared, key=lambda cap: shared[cap])
        return ev.RoomAwaited(quote.role, tightest_cap)

    def _seconds_left(self, role: Role) -> float:
        return max(self.journal.seconds_left, LEAST_SECONDS[role])

    def _log_failure(self, quote: Quote, reserved: ev.Reserved, error: ModelError) -> None:
        journal = self.journal
        journal.catch_up()  # a replan may have raised `minutes` during the call
        cost = FREE if error.billed is None else settle(quote, reserved.max_tokens, error.billed)
        failure = ev.ModelFailed(quote.role, error.message, cost)
        journal.append(*after_failure(journal.state, failure, error, journal.seconds_left))


def _reserved(runs: Sequence[Summary]) -> Decimal:
    return sum((run.reserved.usd for run in runs if run.reserved and not run.simulated), Decimal(0))

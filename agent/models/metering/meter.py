"""The meter. Every paid request goes through it, one at a time: reserve its worst case, send it, settle its cost."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Protocol, TypeVar

from ....store import events as ev
from ....store.records import Cost, Role
from ...interrupts import Stopped, TimedOut
from ...runtime import Runtime
from ..base import Model, ModelError, Reported
from .budget import room_for
from .reservations import FREE, Quote, reserve, settle
from .retries import after_failure
from .shared_caps import room_now, room_once_calls_end

LONGEST_CALL: dict[Role, float] = {"worker": 1800, "evaluator": 120}
LAST_EVALUATION_SECONDS = 20  # what the evaluator still gets once the `minutes` cap is reached
POLL_SECONDS = 0.05


class Billable(Protocol):
    @property
    def usage(self) -> Reported: ...


R = TypeVar("R", bound=Billable)


def send_metered(runtime: Runtime, quote: Quote, send: Callable[[int], R]) -> tuple[R, Cost] | None:
    """Makes one attempt. `send` gets the limit on the reply's tokens, and raises ModelError if no whole reply comes.

    Returns the reply and its cost, which the caller logs at once in the event that settles the reservation.
    A cap or a failure is logged here, with the retry or the escalation that follows from it, and gives None.
    """
    reserved = _reserve(runtime, quote)
    if isinstance(reserved, ev.CapReached):
        return None
    cost_if_stopped = FREE
    try:
        with runtime.interrupts.allowed(min(LONGEST_CALL[quote.role], _seconds_left(runtime, quote.role))):
            cost_if_stopped = settle(quote, reserved.max_tokens, Reported())
            reply = send(reserved.max_tokens)
    except Stopped:
        runtime.journal.append(ev.ModelFailed(quote.role, "The run was stopped during the call.", cost_if_stopped))
    except TimedOut:
        _log_failure(runtime, quote, reserved, ModelError("The reply did not end in time.", "transient", Reported()))
    except ModelError as error:
        _log_failure(runtime, quote, reserved, error)
    else:
        return reply, settle(quote, reserved.max_tokens, reply.usage)
    return None


def ready_model(runtime: Runtime) -> Model:
    """Waits for the run's clients to be built, so that a fault in that is met before anything is reserved."""
    with runtime.interrupts.allowed(LONGEST_CALL["worker"]):
        return runtime.model.result()


def _reserve(runtime: Runtime, quote: Quote) -> ev.Reserved | ev.CapReached:
    """Logs the reservation in the transaction that reads the shared caps, so no two runs can take the same room."""
    journal, deadline = runtime.journal, time.monotonic() + _seconds_left(runtime, quote.role)
    while True:
        with journal.if_current():
            planned = _plan(runtime, quote, deadline)
            journal.append(planned)
        if not isinstance(planned, ev.RoomAwaited):
            return planned
        journal.decided_at = runtime.state.seq
        while isinstance(_plan(runtime, quote, deadline), ev.RoomAwaited):
            runtime.interrupts.pause(POLL_SECONDS)


def _plan(runtime: Runtime, quote: Quote, deadline: float) -> ev.Reserved | ev.CapReached | ev.RoomAwaited:
    """The reservation or the cap, or else a wait if only other runs' calls in flight keep the request from fitting."""
    state, left = runtime.state, room_now(runtime)
    now = reserve(quote, room_for(state, quote.role, left))
    if not left or (isinstance(now, ev.Reserved) and now.max_tokens == quote.wanted_tokens):
        return now
    later = reserve(quote, room_for(state, quote.role, room_once_calls_end(runtime)))
    if later == now or isinstance(later, ev.CapReached):
        return later
    if time.monotonic() >= deadline:
        return ev.CapReached(quote.role, "minutes")
    return ev.RoomAwaited(quote.role, min(left, key=left.__getitem__))


def _seconds_left(runtime: Runtime, role: Role) -> float:
    return max(runtime.seconds_left, LAST_EVALUATION_SECONDS if role == "evaluator" else 0)


def _log_failure(runtime: Runtime, quote: Quote, reserved: ev.Reserved, error: ModelError) -> None:
    runtime.journal.catch_up()  # a replan may have raised `minutes` during the call
    cost = FREE if error.billed is None else settle(quote, reserved.max_tokens, error.billed)
    failure = ev.ModelFailed(quote.role, error.message, cost)
    runtime.journal.append(*after_failure(runtime.state, failure, error, runtime.seconds_left))

"""What follows a request that gave no reply: another try, a fresh conversation, or a person."""

from __future__ import annotations

from msgspec.structs import replace

from ...store import events as ev
from ...store.state.run import RunState
from ..models.base import ModelError

MAX_RETRIES = 6
LONGEST_BACK_OFF = 60
LONGEST_RETRY_AFTER = 300  # for a run that a person may be waiting on


def after_failure(state: RunState, failure: ev.ModelFailed, error: ModelError, seconds_left: float) -> list[ev.Event]:
    """The failure as it is to be logged, and any cap or escalation that goes with it."""
    if seconds_left <= 0:
        return [failure, ev.CapReached(failure.role, "minutes")]
    if error.kind == "too_long" and failure.role == "worker" and state.conversation and state.conversation.replies:
        return [replace(failure, too_long=True)]
    if error.kind == "no_answer" and not state.worker.lost_replies:
        return [replace(failure, retry_in=0.0)]
    wait = _seconds_to_wait(state, error)
    if error.kind == "transient" and _has_patience(state, wait, seconds_left) and not _costs_too_much(state, failure):
        return [replace(failure, retry_in=wait)]
    tries = f" That was try {state.worker.failures + 1}." if state.worker.failures else ""
    return [failure, ev.Escalated("provider", f"{error.message.rstrip('.')}.{tries}")]


def _seconds_to_wait(state: RunState, error: ModelError) -> float:
    back_off = float(min(2**state.worker.failures, LONGEST_BACK_OFF))
    if error.retry_after is None:
        return back_off
    return error.retry_after if state.worker.failures <= MAX_RETRIES else max(error.retry_after, back_off)


def _has_patience(state: RunState, wait: float, seconds_left: float) -> bool:
    """Nobody is there to resume a queued run, so it rides out an outage for as long as its minutes last."""
    if state.batch:
        return wait <= max(seconds_left, LONGEST_RETRY_AFTER)
    return state.worker.failures < MAX_RETRIES and wait <= LONGEST_RETRY_AFTER


def _costs_too_much(state: RunState, failure: ev.ModelFailed) -> bool:
    """Each reply that is lost is charged at its bound, so they may not go on until the money is gone."""
    if not (failure.lost_a_reply and state.worker.lost_replies):
        return False
    left = state.goal.budget.usd - state.spent.usd - failure.cost.usd
    return state.worker.lost_replies >= MAX_RETRIES or failure.cost.usd * (state.worker.lost_replies + 1) > left

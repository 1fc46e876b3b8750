"""What follows a request that gave no reply: another try, the agent's own remedy, a fresh conversation, or a person."""

from msgspec.structs import replace

from ....store import events as ev
from ....store.state.run import RunState
from ..base import ModelError

MAX_RETRIES = 6
MOST_RELAYED = 3  # errors in a row that an outside agent is shown
LONGEST_BACK_OFF = 60
LONGEST_RETRY_AFTER = 300  # for a run that a person may be waiting on
LONGEST_WAIT = 86_400  # in all, for a run in a batch


def after_failure(state: RunState, failure: ev.ModelFailed, error: ModelError, seconds_left: float) -> list[ev.Event]:
    """The failure as it is to be logged, and any cap or escalation that goes with it."""
    if seconds_left <= 0:
        return [failure, ev.CapReached(failure.role, "minutes", error.message)]
    if error.rejection and failure.role == "worker" and _may_relay(state):
        return [replace(failure, relayed=True)]
    if error.kind == "too_long" and failure.role == "worker" and state.conversation and state.conversation.replies:
        return [replace(failure, too_long=True)]
    earlier = state.worker.failures
    if error.kind == "no_answer" and not any(one.role == failure.role and one.cost.tokens for one in earlier):
        return [replace(failure, retry_in=0.0)]
    wait = _seconds_to_wait(len(earlier), error.retry_after)
    if error.kind == "transient" and _may_wait(state, wait) and not _costs_too_much(state, failure):
        return [replace(failure, retry_in=wait)]
    tries = f" That was try {len(earlier) + 1}." if earlier else ""
    is_outage = error.kind == "transient" and not _may_wait(state, wait)
    shared = "api" if error.of_account or is_outage else None
    return [failure, ev.Escalated("provider", f"{error.message.rstrip('.')}.{tries}", shared=shared)]


def _may_relay(state: RunState) -> bool:
    relayed = sum(failure.relayed for failure in state.worker.failures)
    return state.agent.phase == "asking" and relayed < MOST_RELAYED


def _seconds_to_wait(retries: int, retry_after: float | None) -> float:
    back_off = float(min(2**retries, LONGEST_BACK_OFF))
    if retry_after is None:
        return back_off
    return retry_after if retries <= MAX_RETRIES else max(retry_after, back_off)


def _may_wait(state: RunState, wait: float) -> bool:
    """Whether to wait this long and try again. Nobody is there to resume a run in a batch, so it is patient."""
    if state.batch:
        return state.worker.waited + wait <= LONGEST_WAIT
    return len(state.worker.failures) < MAX_RETRIES and wait <= LONGEST_RETRY_AFTER


def _costs_too_much(state: RunState, failure: ev.ModelFailed) -> bool:
    """Whether too many replies were lost, or these failures have cost more than is left. One is always retried."""
    if failure.lost_a_reply and state.worker.lost_replies >= MAX_RETRIES:
        return True
    wasted = sum(earlier.cost.usd for earlier in state.worker.failures)
    cost = failure.cost.usd
    left = state.goal.budget.usd - state.spent.usd - cost
    return bool(wasted and cost) and wasted + cost > left

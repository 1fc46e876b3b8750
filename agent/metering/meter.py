"""One paid call of either model: reserve, send, settle."""

from __future__ import annotations

from collections.abc import Callable
from decimal import Decimal

from ...store import events as ev
from ...store.records import Cost, Role
from ..interrupts import Stopped, TimedOut
from ..models.base import ModelError, Prompt, Reply
from ..runtime import Runtime

MAX_RETRIES = 6
LONGEST_BACK_OFF = 300
LONGEST_CALL: dict[Role, float] = {"worker": 1800, "evaluator": 120}
LAST_EVALUATION_SECONDS = 20  # what the evaluator still gets once the `minutes` cap is reached
FREE = Cost(Decimal(0), 0)

Plan = Callable[[Decimal | None], ev.Reserved | ev.CapReached]  # given the room under the daily caps


def call_model(runtime: Runtime, plan: Plan, prompt: Callable[[int], Prompt]) -> tuple[Reply, Cost] | None:
    """The reply and its cost, for the caller to log at once. Any other outcome is logged here."""
    journal, state = runtime.journal, runtime.state
    with runtime.interrupts.allowed(LONGEST_CALL["worker"]):
        model = runtime.model.result()
    with journal.if_current():
        reserved = plan(_daily_room(runtime))
        journal.append(reserved)
    if isinstance(reserved, ev.CapReached):
        return None

    least = LAST_EVALUATION_SECONDS if reserved.role == "evaluator" else 0
    try:
        with runtime.interrupts.allowed(min(LONGEST_CALL[reserved.role], max(runtime.seconds_left, least))):
            reply = model.reply(prompt(reserved.max_tokens))
    except Stopped:
        journal.append(ev.ModelFailed(reserved.role, "The run was stopped during the call.", kept(reserved)))
    except TimedOut:
        journal.append(
            *_failure(runtime, reserved, ModelError("The reply did not end in time.", "transient", billed=True))
        )
    except ModelError as error:
        journal.append(*_failure(runtime, reserved, error))
    else:
        usage = reply.usage
        return reply, Cost(state.prices[reserved.model].of(usage), usage.total, usage) if usage else kept(reserved)
    return None


def kept(reserved: ev.Reserved) -> Cost:
    """What was generated is billed and cannot be counted, so the whole reservation stands."""
    return Cost(reserved.usd, reserved.tokens, estimated=True)


def _daily_room(runtime: Runtime) -> Decimal | None:
    log, cycle, daily = runtime.journal.log, runtime.state.cycle, runtime.settings.daily_usd
    rooms = [] if daily is None else [daily - log.spent_today()]
    rooms += [cycle.daily_usd - log.spent_today(cycle.watch)] if cycle else []
    return None if runtime.state.simulated else min(rooms, default=None)


def _failure(runtime: Runtime, reserved: ev.Reserved, error: ModelError) -> list[ev.Event]:
    runtime.journal.catch_up()  # a replan may have raised `minutes` during the call
    state, role = runtime.state, reserved.role
    cost = kept(reserved) if error.billed else FREE
    wait = 2.0**state.worker.failures if error.retry_after is None else error.retry_after
    if runtime.seconds_left <= 0:
        return [ev.ModelFailed(role, error.message, cost), ev.CapReached(role, "minutes")]
    if error.kind == "too_long" and role == "worker" and state.conversation and state.conversation.replies:
        return [ev.ModelFailed(role, error.message, cost, too_long=True)]
    if error.kind == "transient" and state.worker.failures < MAX_RETRIES and wait <= LONGEST_BACK_OFF:
        return [ev.ModelFailed(role, error.message, cost, retry_in=wait)]
    tries = f" That was try {state.worker.failures + 1}." if state.worker.failures else ""
    return [ev.ModelFailed(role, error.message, cost), ev.Escalated("provider", f"{error.message.rstrip('.')}.{tries}")]

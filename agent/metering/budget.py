"""The caps: which is reached, what the next call would be, and how much of it can be reserved."""

from __future__ import annotations

import math
from decimal import Decimal

from msgspec.structs import replace

from ...store import events as ev
from ...store.goal.contract import CAPS, Cap
from ...store.prices import Price, Usage
from ...store.records import Role
from ...store.state.run import RunState
from ...store.state.summary import Spent, Summary

MAX_TOKENS: dict[Role, int] = {"worker": 16_000, "evaluator": 2_000}
USEFUL_TOKENS: dict[Role, int] = {"worker": 1_000, "evaluator": 500}
NEAR_PARTS = 5  # a cap is near in its last fifth
CONTEXT_TOKENS = 160_000  # past this a fresh conversation is cheaper, and fits every model
EVALUATOR_DIFF_BYTES = 60_000
_EVALUATOR_PREAMBLE_BYTES = 1_800
_MARGIN = Decimal("1.1")  # on the prompt's size; and on the reply's price, which a pinned region raises unasked
_COUNTED: tuple[Cap, ...] = ("iterations", "tool_calls", "steps", "minutes")


def shares_used(summary: Summary, spent: Spent | None = None) -> dict[Cap, float]:
    """For each cap that is set, the share of it that is spent."""
    limits: dict[Cap, float | None] = {cap: getattr(summary.goal.budget, cap) for cap in CAPS}
    return {cap: float(getattr(spent or summary.spent, cap)) / float(limit) for cap, limit in limits.items() if limit}


def is_near(used: float, limit: float = 1) -> bool:
    return used >= limit - limit / NEAR_PARTS


def reached_cap(state: RunState) -> str | None:
    """The cap under which the worker can take no further step."""
    used = shares_used(state)
    if cap := next((cap for cap in _COUNTED if used[cap] >= 1), None) or next(
        iter(state.worker.unaffordable.values()), None
    ):
        return cap
    plan = plan_worker_call(state, None)
    return plan.cap if isinstance(plan, ev.CapReached) else None


def worker_model(state: RunState) -> str:
    models = state.goal.models
    return models.step_up if models.step_up and state.alerts else models.worker


def why_fresh_conversation(state: RunState) -> str | None:
    talk, goal = state.conversation, state.goal
    if talk is None:
        return "the run began"
    if talk.too_long or (talk.replies > 1 and talk.known_tokens > CONTEXT_TOKENS):
        return "the context grew too long"
    if talk.goal is not goal and replace(talk.goal, budget=goal.budget, stuck=goal.stuck) != goal:
        return "the goal was replanned"
    return "a stronger model takes over" if talk.opening.model != worker_model(state) else None


def plan_worker_call(state: RunState, daily_room: Decimal | None) -> ev.Reserved | ev.CapReached:
    talk = state.conversation
    size = talk.known_tokens + talk.new_bytes if talk and not why_fresh_conversation(state) else 0
    wanted = MAX_TOKENS["worker"] * 2 ** min(state.worker.cut_replies, 2)
    return _plan(state, "worker", worker_model(state), size, wanted, daily_room, _final_evaluation(state))


def plan_evaluator_call(state: RunState, size: int, daily_room: Decimal | None) -> ev.Reserved | ev.CapReached:
    return _plan(
        state, "evaluator", state.goal.models.evaluator, size, MAX_TOKENS["evaluator"], daily_room, (Decimal(0), 0)
    )


def _plan(
    state: RunState,
    role: Role,
    model: str,
    size: int,
    wanted: int,
    daily_room: Decimal | None,
    kept_back: tuple[Decimal, int],
) -> ev.Reserved | ev.CapReached:
    """`size` is the prompt's known tokens, plus a token for each byte not yet counted."""
    budget, price, prompt = state.goal.budget, state.prices[model], math.ceil(size * _MARGIN)
    rooms = {"usd": budget.usd - state.spent.usd, "daily_usd": daily_room}
    fits = {
        cap: _affordable(price, prompt, room - kept_back[0], wanted) for cap, room in rooms.items() if room is not None
    }
    if budget.tokens:
        fits["tokens"] = budget.tokens - state.spent.tokens - kept_back[1] - prompt
    if cap := next((cap for cap, tokens in fits.items() if tokens < USEFUL_TOKENS[role]), None):
        return ev.CapReached(role, cap)
    max_tokens = min(wanted, *fits.values())
    return ev.Reserved(role, model, worst_case(price, prompt, max_tokens), prompt + max_tokens, max_tokens)


def worst_case(price: Price, prompt: int, max_tokens: int) -> Decimal:
    """The prompt at the dearest rate that it could be billed at, and the longest reply."""
    reply = Usage(output=math.ceil(max_tokens * _MARGIN))
    return max(price.of(replace(reply, **{rate: prompt})) for rate in ("input", "cache_write", "cache_read"))


def _affordable(price: Price, prompt: int, usd: Decimal, wanted: int) -> int:
    fixed, whole = worst_case(price, prompt, 0), worst_case(price, prompt, wanted)
    if fixed > usd or whole <= usd:
        return wanted if whole <= usd else 0
    return int(wanted * (usd - fixed) / (whole - fixed)) - 1  # one less, for the rounding in worst_case


def _final_evaluation(state: RunState) -> tuple[Decimal, int]:
    """The dollars and tokens to keep back, so that work which is done can still be judged."""
    goal = state.goal
    questions = goal.review + sum(item.judge is not None for item in goal.required)
    contract = sum(map(len, [goal.objective, *goal.constraints, *(item.subject for item in goal.success_evidence)]))
    results = 1_300 * len(goal.checks)
    notes = min(2_000, sum(map(len, state.operator.notes)))
    transcript = min(4_000, 400 * (len(state.worker.recent) + 2))
    diff = min(EVALUATOR_DIFF_BYTES, 50 * state.files.changed_lines + 500)
    prompt = math.ceil((_EVALUATOR_PREAMBLE_BYTES + contract + results + notes + transcript + diff) * _MARGIN)
    reply = USEFUL_TOKENS["evaluator"]
    return questions * worst_case(state.prices[goal.models.evaluator], prompt, reply), questions * (prompt + reply)

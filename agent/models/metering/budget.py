"""A run's own caps: how much of each is used, which is reached, and what the next request may take."""

from collections.abc import Mapping
from dataclasses import replace
from decimal import Decimal

import msgspec

from ....store import events as ev
from ....store.goal.contract import CAPS, Cap, Goal
from ....store.records import Role
from ....store.state.run import RunState
from ....store.state.summary import Spent, Summary
from .reservations import Quote, Room, reserve

MAX_TOKENS: dict[Role, int] = {"worker": 16_000, "evaluator": 2_000, "reviewer": 16_000}
MOST_DOUBLINGS = 2  # of max_tokens, after replies that were cut
LONG_EFFORTS = ("xhigh", "max")  # their thinking alone can pass the usual limit
NEAR_PARTS = 5  # a cap is near in its last fifth
CONTEXT_TOKENS = 160_000  # past this a fresh conversation is cheaper, and fits every model
REVIEWS_SHARE = 3  # a run's reviews together get one part in this many of `usd`
JUDGED_DIFF_BYTES = 60_000
_EVALUATOR_PREAMBLE_BYTES = 2_000
_REVIEWER_PREAMBLE_BYTES = 5_500  # by which its instructions and tools are longer than the worker's system prompt
_RESULTS_BYTES = 12_000  # what a step of a review may add to its prompt
_STORY_BYTES = 6_000  # a typical first message of a later conversation, which tells the story so far
_COUNTED: tuple[Cap, ...] = ("iterations", "tool_calls", "steps", "minutes")

SharedRoom = Mapping[str, Decimal]  # the dollars left under each cap that the run shares with others


def shares_used(summary: Summary, spent: Spent | None = None) -> dict[Cap, float]:
    """For each cap that is set, the share of it that is spent."""
    limits: dict[Cap, float | None] = {cap: getattr(summary.goal.budget, cap) for cap in CAPS}
    return {cap: float(getattr(spent or summary.spent, cap)) / float(limit) for cap, limit in limits.items() if limit}


def is_near(used: float, limit: float = 1) -> bool:
    return used >= limit - limit / NEAR_PARTS


def reached_cap(state: RunState) -> str | None:
    """The cap under which the worker can take no further step."""
    reached = _cap_reached(state)
    return reached.cap if reached else None


def cap_message(state: RunState) -> str:
    """Says which cap is reached and, if some of it is unspent, why."""
    reached = _cap_reached(state)
    assert reached
    return f"The `{reached.cap}` cap is reached. {reached.why}".strip()


def _cap_reached(state: RunState) -> ev.CapReached | None:
    used = shares_used(state)
    failures = state.worker.failures
    why = ""
    if len(failures) > 1:
        why = f"The last {len(failures)} calls to the model failed. {failures[-1].message}"
    for cap in _COUNTED:
        if used[cap] >= 1:
            return ev.CapReached("worker", cap, why)
    if state.worker.unaffordable:
        return next(iter(state.worker.unaffordable.values()))
    quote = worker_quote(state)
    if why_fresh_conversation(state):
        quote = replace(quote, prompt_size=0)  # the new prompt is judged once it is written
    planned = reserve(quote, room_for(state, "worker"))
    return planned if isinstance(planned, ev.CapReached) else None


def room_for(state: RunState, role: Role, shared: SharedRoom | None = None) -> Room:
    whole = _all_that_is_left(state, shared)
    if role == "worker":
        return Room(whole.usd, whole.tokens, *_final_evaluation(state))
    review = state.reviews.open
    if role == "reviewer" and review and not review.is_hurried:
        return _before_the_verdict(state, whole)
    return whole


def _all_that_is_left(state: RunState, shared: SharedRoom | None = None) -> Room:
    budget = state.goal.budget
    spent = state.spent
    tokens = budget.tokens - spent.tokens if budget.tokens else None
    return Room({"usd": budget.usd - spent.usd, **(shared or {})}, tokens)


def usd_left_for_reviews(state: RunState) -> Decimal:
    return state.goal.budget.usd / REVIEWS_SHARE - state.reviews.usd


def can_pay_for_a_verdict(state: RunState, prompt_size: int) -> bool:
    """Whether the run's caps have room for one call of the reviewer's with such a prompt, and for nothing after it."""
    quote = replace(reviewer_quote(state), prompt_size=prompt_size)
    return isinstance(reserve(quote, _all_that_is_left(state)), ev.Reserved)


def _before_the_verdict(state: RunState, whole: Room) -> Room:
    """The room for a step of a review. It lies within the reviews' share, and leaves enough for a last call."""
    quote = reviewer_quote(state)
    last_usd, last_tokens = _least_cost(replace(quote, prompt_size=quote.prompt_size + _RESULTS_BYTES))
    own = min(whole.usd["usd"] - last_usd, usd_left_for_reviews(state))
    return Room({**whole.usd, "usd": own}, whole.tokens, kept_tokens=last_tokens)


def worker_model(state: RunState) -> str:
    models = state.goal.models
    return models.step_up if models.step_up and state.alerts else models.worker


def worker_quote(state: RunState, effort: str | None = None) -> Quote:
    """The quote for the next request in the worker's conversation. An outside agent may choose its own `effort`."""
    model = worker_model(state)
    size = state.conversation.prompt_size if state.conversation else 0
    thinks_long = (effort or state.goal.models.effort) in LONG_EFFORTS
    doublings = MOST_DOUBLINGS if thinks_long else state.worker.cut_replies
    return Quote("worker", model, state.prices[model], size, _wanted_tokens("worker", doublings))


def evaluator_quote(state: RunState, prompt_size: int) -> Quote:
    model = state.goal.models.evaluator
    return Quote(
        "evaluator", model, state.prices[model], prompt_size, _wanted_tokens("evaluator", state.worker.lost_replies)
    )


def reviewer_quote(state: RunState) -> Quote:
    """The quote for the next request of the review that is under way."""
    model = state.goal.models.reviewing
    size = state.reviews.open.conversation.prompt_size if state.reviews.open else 0
    return Quote("reviewer", model, state.prices[model], size, _wanted_tokens("reviewer", state.reviews.cut_replies))


def _wanted_tokens(role: Role, doublings: int) -> int:
    return MAX_TOKENS[role] * 2 ** min(doublings, MOST_DOUBLINGS)


def why_fresh_conversation(state: RunState, shared: SharedRoom | None = None) -> str | None:
    """Why the worker's next request must open a new conversation, if it must."""
    conversation = state.conversation
    if conversation is None:
        return "the run began"
    is_long = conversation.replies > 1 and conversation.known_tokens > CONTEXT_TOKENS
    if conversation.too_long or (is_long and not state.agent.session.compacts):
        return "the context grew too long"
    if _differs_for_the_worker(conversation.goal, state.goal):
        return "the goal was replanned"
    if conversation.opening.model != worker_model(state):
        return "a stronger model takes over"
    if state.agent.has_lost_session:
        return "your program was started afresh"
    opening_size = state.agent.session.first_prompt or conversation.opening_bytes
    if conversation.replies and _fits_only_at(state, opening_size + _STORY_BYTES, shared):
        return "the history no longer fits the budget"
    return None


def _differs_for_the_worker(old: Goal, new: Goal) -> bool:
    """Whether more has changed than the budget and the stuck rules, which are not in the system prompt."""
    return old is not new and msgspec.structs.replace(old, budget=new.budget, stuck=new.stuck) != new


def _fits_only_at(state: RunState, shorter_size: int, shared: SharedRoom | None) -> bool:
    """Whether the caps have no room for the worker's next request, but would have for one with a shorter prompt."""
    quote = worker_quote(state)
    room = room_for(state, "worker", shared)
    if isinstance(reserve(quote, room), ev.Reserved):
        return False
    return isinstance(reserve(replace(quote, prompt_size=shorter_size), room), ev.Reserved)


def _final_evaluation(state: RunState) -> tuple[Decimal, int]:
    """The dollars and tokens to keep back, so that work which is done can still be judged."""
    goal = state.goal
    contract = sum(map(len, [goal.objective, *goal.constraints, *(item.subject for item in goal.success_evidence)]))
    results = 1_300 * len(goal.checks)
    notes = min(2_000, sum(map(len, state.operator.notes)))
    transcript = min(4_000, 400 * (len(state.worker.recent) + 2))
    diff = min(JUDGED_DIFF_BYTES, 50 * state.files.changed_lines + 500)
    work = results + notes + transcript + diff
    question = evaluator_quote(state, _EVALUATOR_PREAMBLE_BYTES + contract + work)
    quotes = [question for item in goal.required if item in goal.for_the_evaluator]
    if goal.review:
        conventions = len(state.conversation.opening.system) if state.conversation else contract
        size = _REVIEWER_PREAMBLE_BYTES + conventions + _size_of_probes(state) + work
        quotes.append(replace(reviewer_quote(state), prompt_size=size))
    costs = [_least_cost(quote) for quote in quotes]
    return sum((usd for usd, _ in costs), Decimal(0)), sum(tokens for _, tokens in costs)


def _size_of_probes(state: RunState) -> int:
    """About how many bytes the next review is told of the earlier ones. An objection is shown whole."""
    standing = state.reviews.standing
    objections = [state.reviews.results[probe.id] for probe in standing.objections]
    claims = [probe.claim for probe in standing.probes]
    return len(msgspec.json.encode([standing.explanation, claims, objections]))


def _least_cost(quote: Quote) -> tuple[Decimal, int]:
    """The dollars and tokens that a request needs, with the shortest useful reply."""
    return quote.worst_case(quote.least_tokens), quote.prompt_tokens + quote.least_tokens

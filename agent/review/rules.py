"""The pure half of a review: its next action from the run's state alone, and what a verdict leaves standing."""

from collections.abc import Collection

from msgspec.structs import replace

from ...store import events as ev
from ...store.probes import Review, StandingProbe
from ...store.state.reviews import MOST_MISSES, MOST_STEPS, OpenReview, ReviewsState
from ...store.state.run import RunState
from .. import actions as act
from ..models.metering.budget import (
    CONTEXT_TOKENS,
    NEAR_PARTS,
    reviewer_quote,
    room_for,
    usd_left_for_reviews,
)
from ..models.metering.reservations import reserve
from . import prompts

LAST_MINUTES = 3  # in which a review has only the time for its verdict


def next_review_action(state: RunState) -> act.Action:
    review = state.reviews.open
    if review is None or review.began.tree != state.tree:
        return _rerun_a_probe(state) or act.BeginReview()
    if review.queue:
        return _next_call(state, review)
    if review.is_spent:
        return act.Append(ev.Escalated("provider", _why_no_verdict(review)))
    if not review.is_hurried and (scarce := _running_out_of(state, review)):
        return act.Append(ev.ReviewerTold(prompts.HURRY.format(what=scarce), hurries=True))
    if review.needs_reminder:
        return act.Append(ev.ReviewerTold(prompts.LAST_CHANCE if review.is_hurried else prompts.REMINDER))
    return act.AskReviewer()


def _rerun_a_probe(state: RunState) -> act.RerunProbe | None:
    reviews = state.reviews
    for standing in reviews.standing.probes:
        if reviews.rerun.get(standing.id) != state.tree:
            return act.RerunProbe(reviews.probes[standing.id])
    return None


def _next_call(state: RunState, review: OpenReview) -> act.Action:
    call = review.queue[0]
    if review.running:
        return act.Append(ev.ReviewerAnswered(call.id, call.tool, False, "The runner died during this call."))
    if call.tool != "verdict" and state.spent.minutes >= state.goal.budget.minutes:
        return act.Append(ev.ReviewerAnswered(call.id, call.tool, False, "Not run: the time is up."))
    return act.RunReviewersCall(call)


def _running_out_of(state: RunState, review: OpenReview) -> str | None:
    """What is running out, if the review must give its verdict now."""
    budget = state.goal.budget
    conversation = review.conversation
    if conversation.replies >= MOST_STEPS - MOST_MISSES:
        return "steps"
    if conversation.prompt_size > CONTEXT_TOKENS:
        return "room in this conversation"
    if budget.minutes - state.spent.minutes <= min(LAST_MINUTES, budget.minutes / NEAR_PARTS):
        return "time"
    last_cost = review.latest.cost.usd if review.latest else 0
    planned = reserve(reviewer_quote(state), room_for(state, "reviewer"))
    if isinstance(planned, ev.CapReached) or usd_left_for_reviews(state) <= 2 * last_cost:
        return "budget"
    return None


def _why_no_verdict(review: OpenReview) -> str:
    flaw = review.latest and review.latest.flaw
    cause = f" Its last reply could not be used ({flaw})." if flaw else ""
    return f"The reviewer gave no verdict that could be read, although it was asked again.{cause}"


def standing_after(reviews: ReviewsState, named: Collection[str], withdrawn: Collection[str]) -> Review:
    """The probes that stand after a verdict. It can add only those that ran in its own review."""
    before = reviews.standing
    taken_back = [probe.claim for probe in before.objections if probe.id in withdrawn]
    probes = list(before.probes)
    for name in reviews.open.made if reviews.open else ():
        result = reviews.results[name]
        if name in named and result.kind:
            probe = StandingProbe(name, result.probe.claim, result.probe.command, result.kind, reviews.verdicts > 0)
            probes.append(probe.as_now(result.kind))
    kept = tuple(probe for probe in probes if probe.id not in withdrawn)
    return replace(before, probes=kept, withdrawn=(*before.withdrawn, *taken_back))

"""What the worker is told between steps."""

from __future__ import annotations

from ..store import events as ev
from ..store.goal import CAPS, Budget
from ..store.records import ESCALATE_AT
from ..store.state import TIDY_STEPS, RunState
from ..store.text import some
from .budget import NEAR, shares_used
from .contract import result_text
from .evidence.standing import unmet

OUTPUT_LIMIT = 6_000
_RESULTS = (ev.Checked, ev.Judged)
_UNUSABLE = {
    "max_tokens": "Your reply was cut off at max_tokens, so none of its calls ran. Do it in smaller pieces.",
    "pause_turn": "Go on.",
    "compaction": "Go on.",
    "end_turn": "You made no tool call. Go on working, call `finish` if you are done, or `escalate` if you are blocked.",
}


def briefing(state: RunState) -> str:
    """The news since the worker was last told anything. Empty if there is none."""
    parts = [_news(event, state) for event in state.news if not isinstance(event, _RESULTS)]
    parts += [_evidence(state), _nudge(state)]
    return "\n\n".join(filter(None, parts))


def limits(budget: Budget) -> str:
    return ", ".join(f"{cap} {float(getattr(budget, cap)):.10g}" for cap in CAPS if getattr(budget, cap))


def _evidence(state: RunState) -> str:
    if state.claim_open or (state.wrap_up and state.spent.steps >= state.wrap_up.last_step):
        missing = [result_text(state, state.findings[key].event, OUTPUT_LIMIT) for key in unmet(state)]
        return "\n\n".join(["The goal is not met yet. Put this right next:", *missing])
    moved = {e.evidence if isinstance(e, ev.Checked) else e.question for e in state.news if isinstance(e, _RESULTS)}
    latest = [finding.event for key, finding in state.findings.items() if key in moved and key != ESCALATE_AT]
    return "\n".join(["The evidence now:", *(result_text(state, result) for result in latest)]) if latest else ""


def _nudge(state: RunState) -> str:
    cap, share = max(shares_used(state).items(), key=lambda pair: pair[1])
    if share < NEAR or state.wrap_up:
        return ""
    return f"{share:.0%} of the `{cap}` budget is spent. Narrow down to what the evidence needs, and finish."


def _news(event: ev.Event, state: RunState) -> str:
    note = (
        f" Their note: {event.note}" if isinstance(event, ev.Approved | ev.Denied | ev.Resumed) and event.note else ""
    )
    match event:
        case ev.Replied():
            return _UNUSABLE.get(
                event.stop_reason, f"Your reply could not be used ({event.stop_reason}), so nothing ran. Try again."
            )
        case ev.Alerted():
            return f"You seem to be stuck ({event.rule}): {event.message}. Change your approach, or the run will be stopped."
        case ev.GoalMet() if state.wrap_up:
            return f"The evidence is met. You have at most {TIDY_STEPS} steps to tidy up; then call `finish`."
        case ev.Approved(request=request):
            return f"The operator approved: {request.summary}.{' It is now applied.' if request.change else ''}{note}"
        case ev.Denied(request=request):
            return f"The operator denied: {request.summary}. Do not try it another way.{note}"
        case ev.Resumed():
            return f"The operator resumed the run, under the same goal.{note}"
        case ev.Replanned():
            return f"The operator replanned the goal: {event.reason}\nThe budget is now: {limits(event.goal.budget)}."
        case ev.OperatorEdited():
            return f"The operator edited {some([file.path for file in event.files])}. Keep their changes."
        case ev.Restored(paths=paths) if paths:
            return f"These files were put back to an earlier state: {some(paths, 20)}."
    return ""

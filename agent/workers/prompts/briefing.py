"""What the worker is told: at the start of a conversation, and between steps."""

from bisect import bisect
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from ....store import events as ev
from ....store.goal.contract import CAPS
from ....store.records import ESCALATE_AT, REVIEW, EarlierAttempt
from ....store.state.files import ignored_files
from ....store.state.run import RunState
from ....store.state.stuck import RULES
from ....store.state.summary import Spent, Summary
from ....store.text import clip, paragraphs, shorten, some, titled
from ...checks.status import is_met, unmet
from ...models.metering.budget import NEAR_PARTS, reached_cap
from .goal_text import Wording, objections_text, recent_calls, result_text

OUTPUT_LIMIT = 6_000
DIFF_LIMIT = 6_000
MOST_JOBS = 60  # of its batch's, that a worker is told of
_NO_CALL = "You made no tool call. Go on working, call `finish` if you are done, or `escalate` if you are blocked."


def opening(
    state: RunState,
    wording: Wording,
    why: str,
    paths: Sequence[str],
    changed: Sequence[str],
    diff: str,
    other_jobs: Sequence[Summary] = (),
) -> str:
    """A conversation's first message. `changed` and `diff`, which is cut at DIFF_LIMIT, are of the run so far."""
    shown_paths = [path for path in paths if ".git/" not in path]
    shown_paths.sort(key=lambda path: path.count("/"))
    parts = [f"Files: {some(shown_paths, 80) or 'none'}", f"Budget for the whole run: {_budget(state)}."]
    if state.earlier:
        parts += _earlier_attempt(state.earlier, is_redo=state.redo is not None)
    parts += _batch(state, other_jobs)
    if state.step:
        parts += _story_so_far(state, why, changed, diff)
    parts.append(titled("The operator has said, and it still holds:", state.operator.notes))
    parts.append(_evidence_so_far(state))
    if REVIEW not in _told_in_briefing(state):
        parts.append(objections_text(state))
    go = "Go on from there." if state.step else "Begin."
    parts.append(briefing(state, wording) or go)
    return paragraphs(parts)


def _told_in_briefing(state: RunState) -> list[str]:
    return unmet(state) if _is_refuted(state) else []


def _evidence_so_far(state: RunState) -> str:
    told_in_briefing = _told_in_briefing(state)
    results: list[str] = []
    for key, finding in state.checks.findings.items():
        if key in state.evidence:
            needs_output = not finding.met and key not in told_in_briefing
            results.append(result_text(state, finding.event, 2_000 if needs_output else 0))
    return "\n".join(["The evidence so far:", *results]) if results else ""


def briefing(state: RunState, wording: Wording) -> str:
    """The news since the worker was last told anything. Empty if there is none."""
    parts = [
        _withheld(state),
        *(_news(event, state, wording) for event in state.worker.news),
        _evidence(state),
        _cap_warning(state),
    ]
    return paragraphs(parts)


def _batch(state: RunState, other_jobs: Sequence[Summary]) -> Iterator[str]:
    """Of a long batch it lists the jobs that were queued nearest to this one."""
    if state.needs:
        yield f"The files already hold the result of run {some(state.needs)}."
    others = [job for job in other_jobs if job.id not in state.after]
    first = bisect(others, state.started, key=lambda job: job.started) - MOST_JOBS // 2
    first = max(min(first, len(others) - MOST_JOBS), 0)
    lines = [f"{job.id}: {shorten(job.goal.objective.splitlines()[0], 120)}" for job in others[first:][:MOST_JOBS]]
    title = (
        "Other runs do these jobs, so leave them alone. Only if yours cannot be done without the result of one, "
        "`escalate` with the kind `after` and its id as `run`, before you do other work:"
    )
    yield titled(title, lines)


def _earlier_attempt(earlier: EarlierAttempt, *, is_redo: bool) -> Iterator[str]:
    if earlier.is_applied:
        yield f"A change was made for this goal, and is in your files. Mend it, and keep its intent. {earlier.why}"
        yield f"This is that change:\n{earlier.patch}"
        return
    files = "files that hold other runs' results, which must go on working" if is_redo else "today's files"
    yield f"An earlier run tried this goal. You start afresh, from {files}. {earlier.why}"
    if earlier.patch:
        yield f"This was its patch, which is not applied. Use what is still right in it:\n{earlier.patch}"


def _story_so_far(state: RunState, why: str, changed: Sequence[str], diff: str) -> Iterator[str]:
    """Tells a fresh conversation what the last one knew."""
    yield (
        f"You are continuing after step {state.spent.steps} in a fresh conversation, because {why}. "
        "The work so far is in the files: build on it, and do not repeat what failed."
    )
    yield f"Files changed so far: {some(changed, 40) or 'none'}"
    if len(diff.encode(errors="replace")) >= DIFF_LIMIT:
        diff += "\n[the diff is cut here]"
    yield diff
    yield titled("The latest calls:", recent_calls(state))
    if state.step and state.step.reply.text:
        yield f"Your last words: {clip(state.step.reply.text, 1_500)}"
    quarantined = [name for name, record in state.tools.items() if record.quarantined]
    if quarantined:
        yield f"These tools proved unreliable and are quarantined: {some(quarantined, 20)}."


def _news(event: ev.Event, state: RunState, wording: Wording) -> str:
    match event:
        case ev.Replied() if event.flaw:
            advice = "Do it in smaller pieces." if event.stop_reason == "max_tokens" else "Try again."
            return f"Your reply could not be used ({event.flaw}), so none of its calls ran. {advice}"
        case ev.Replied():
            return "Go on." if event.stop_reason in ("pause_turn", "compaction") else _NO_CALL
        case ev.Refused():
            return f"Refused. {event.reason}"
        case ev.AgentExited() if event.exceeded:
            return f"You were restarted: your last command was killed for taking more than {event.exceeded}."
        case ev.ToolReturned() | ev.AgentFrozen() | ev.AgentExited():
            return (
                f"Git ignores {some(ignored_files(event), 10)}, so neither the checks nor the user will get "
                "your change there. If the work needs it, put it at a path that git does not ignore."
            )
        case ev.Alerted():
            seen = f"You seem to be stuck ({event.rule}): {event.message}."
            return f"{seen} {RULES[event.rule].advice} If this goes on, the run is handed to a person."
        case ev.GoalMet() if is_met(state, guards=False):
            claim = wording.how_to_claim
            return f"The evidence is met. Go on until all that the objective asks is done; then {claim}."
        case ev.Messaged():
            return f"The operator says: {event.text}"
        case ev.Approved(request=request):
            applied = " It is now applied." if request.change else ""
            return _noted(f"The operator approved: {request.summary}.{applied}", event.note)
        case ev.Denied(request=request) if request.kind == "signoff":
            return _noted(
                f"The operator did not sign off the work. Put it right, then {wording.how_to_claim}.", event.note
            )
        case ev.Denied(request=request):
            return _noted(f"The operator denied: {request.summary}. Do not try to get round that.", event.note)
        case ev.Resumed():
            return _noted("The operator resumed the run, under the same goal.", event.note)
        case ev.Replanned():
            return f"The operator replanned the goal: {event.reason}\nThe budget is now: {_budget(state)}."
        case ev.OperatorEdited(conflicts=conflicts) if conflicts:
            return (
                f"The operator edited {some([file.path for file in event.files])}. Their version of {some(conflicts)} "
                "has replaced your change there. Read it again, and keep their changes."
            )
        case ev.OperatorEdited():
            return f"The operator edited {some([file.path for file in event.files])}. Keep their changes."
        case ev.Restored(paths=paths) if paths and (event.purpose == "rewind" or state.files.gone_back):
            return f"These files were put back to an earlier state: {some(paths, 20)}. Read them before you edit."
    return ""


def _withheld(state: RunState) -> str:
    """What became of a reply that an outside agent was not given, and so does not remember."""
    calls = [f"{past.call.tool} {past.call.subject} → {clip(past.text, OUTPUT_LIMIT)}" for past in state.agent.withheld]
    title = "Your last reply is not in this conversation. These were its calls:"
    return titled(title, calls)


def _evidence(state: RunState) -> str:
    if _is_refuted(state):
        missing = [result_text(state, state.checks.findings[key].event, OUTPUT_LIMIT) for key in unmet(state)]
        return "\n\n".join(["The goal is not met yet. Put this right next:", *missing])
    moved = {event.evidence for event in state.worker.news if isinstance(event, ev.Checked)}
    moved |= {event.question for event in state.worker.news if isinstance(event, ev.Judged)} - {ESCALATE_AT}
    latest = [result_text(state, finding.event) for key, finding in state.checks.findings.items() if key in moved]
    return "\n".join(["The evidence now:", *latest]) if latest else ""


def _is_refuted(state: RunState) -> bool:
    return state.claim_open and bool(unmet(state))


def _cap_warning(state: RunState) -> str:
    """Warns of a cap that is near. It looks ahead, since a call may stop fitting well before its cap is spent."""
    if not state.step:
        return ""
    budget = state.goal.budget
    spent = state.spent
    last = state.step.reply.cost
    soon = Spent(
        usd=spent.usd + max(budget.usd / NEAR_PARTS, last.usd),
        tokens=spent.tokens + max((budget.tokens or 0) // NEAR_PARTS, last.tokens),
        minutes=spent.minutes + budget.minutes / NEAR_PARTS,
        steps=spent.steps + max(budget.steps // NEAR_PARTS, 1),
        tool_calls=spent.tool_calls + max(budget.tool_calls // NEAR_PARTS, 1),
        iterations=spent.iterations + budget.iterations // NEAR_PARTS,
    )
    cap = reached_cap(replace(state, spent=soon))
    if cap is None:
        return ""
    return f"The `{cap}` budget is nearly spent. Narrow down to what the evidence needs, and wrap up."


def _budget(state: RunState) -> str:
    caps: list[str] = []
    for cap in CAPS:
        allowed = getattr(state.goal.budget, cap)
        if not allowed:
            continue
        text = f"{cap} {float(allowed):.10g}"
        if state.spent.steps:
            spent = round(float(getattr(state.spent, cap)), 2)
            text += f" ({spent:.10g} spent)"
        caps.append(text)
    return ", ".join(caps)


def _noted(sentence: str, note: str) -> str:
    return f"{sentence} Their note: {note}" if note else sentence

"""The goal and its progress in words, as both models read them. A hidden check shows only its id."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from ....store import events as ev
from ....store.goal.contract import Evidence, Goal
from ....store.records import REVIEW
from ....store.state.run import RunState
from ....store.state.worker import PastCall
from ....store.text import clip, shorten


class Wording(NamedTuple):
    """The phrases that differ from one kind of worker to another."""

    how_to_claim: str  # what it does to say that it is done
    processes: str  # what becomes of the processes that its commands start


def bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)


def goal_text(goal: Goal) -> str:
    required = goal.required
    evidence = (f"{e.id}{'' if e in required else ' (optional)'}: {describe(e)}" for e in goal.success_evidence)
    parts = [f"Objective: {goal.objective}"]
    parts += [f"Constraints:\n{bullets(goal.constraints)}"] if goal.constraints else []
    parts += [f"Evidence of success:\n{bullets(evidence)}"]
    parts += [f"Hand over to a person if:\n{bullets(goal.escalate_at)}"] if goal.escalate_at else []
    return "\n\n".join(parts)


def describe(item: Evidence, *, reveal: bool = False) -> str:
    if item.hidden and not reveal:
        return "a hidden check, of which you learn only met or missing"
    matching = f" and matches /{item.expect}/" if item.expect else ""
    match item.kind:
        case "tests":
            excused = f", except {', '.join(item.may_fail)}" if item.may_fail else ""
            new = f"; at least {item.new} new test(s) pass now and fail on the starting code" if item.new else ""
            return f"every test of `{item.tests}` is present and passes{excused}{new}"
        case "run":
            return f"`{item.run}` exits 0{matching}"
        case "metric":
            bounds = [f"{word} {n:g}" for word, n in (("at least", item.min), ("at most", item.max)) if n is not None]
            return f"the number that `{item.metric}` prints is {' and '.join(bounds)}"
        case "file":
            return f"{item.file} exists{matching}"
        case "absent":
            return f"nothing in {', '.join(item.paths) or 'the workspace'} matches /{item.absent}/"
        case "judge":
            return f"the evaluator agrees: {item.judge}"
        case "human":
            return f"a person signs off, once the rest is met: {item.human}"


def result_text(state: RunState, result: ev.Checked | ev.Judged, output_limit: int = 0) -> str:
    """A result as a model may read it."""
    if isinstance(result, ev.Judged):
        name = "The review of your diff" if result.question == REVIEW else result.question
        return f"{name}: {'met' if result.met else 'missing'}. {result.explanation}"
    if any(item.id == result.evidence and not item.hidden for item in state.goal.checks):
        output = f"\n{clip(result.output.strip(), output_limit)}" if output_limit and result.output.strip() else ""
        return f"{result.evidence}: {result.state}. {result.summary}{output}"
    return f"{result.evidence}: {'met' if result.state == 'met' else 'missing'}."


def recent_calls(state: RunState) -> list[str]:
    """A line for each of the latest calls."""
    return [f"step {past.step}: {_past_call(past)}" for past in state.worker.recent]


def _past_call(past: PastCall) -> str:
    call = past.call
    if call.tool in ("finish", "escalate"):  # at length: evidence may ask about a claim, and a note answer a question
        return f"{call.tool}: {shorten(str(call.args.get('summary') or call.args.get('message')), 1_500)}"
    # A command's verdict comes last in its output, and any other result's first.
    text = " ".join(past.text[-2_000:].split())
    gist = f"…{text[-160:]}" if call.tool == "shell" and len(text) > 160 else shorten(past.text, 160)
    return f"{call.tool} {shorten(call.subject, 100)} → {'' if past.ok else 'failed: '}{gist}"

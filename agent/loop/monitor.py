"""The monitor: one verdict a step."""

from functools import partial

from ...store import events as ev
from ...store.records import ESCALATE_AT
from ...store.state.run import RunState
from ...store.state.step import Step
from ...store.state.stuck import Symptom
from ...store.text import shorten, some
from ..checks.status import unmet
from ..models.metering.budget import reached_cap


def new_alerts(state: RunState) -> list[ev.Alerted]:
    if _alerted(state):
        return []
    fresh = [symptom for symptom in _symptoms(state) if symptom.level == "alert"]
    return [ev.Alerted(symptom.rule, state.spent.steps, symptom.message) for symptom in fresh]


def must_ask_escalate_at(state: RunState, step: Step) -> bool:
    """Whether to ask the evaluator about `escalate_at`: once for each alert or refuted claim."""
    troubled = state.refuted or _alerted(state)
    return bool(state.goal.escalate_at) and troubled and _escalate_at_answer(state, step) is None


def judge_step(state: RunState, step: Step, *, ending_anyway: bool) -> list[ev.Event]:
    """The verdict, and any escalation. There is none if a success or a cap is ending the run anyway."""
    met = tuple(name for name, status in state.evidence.items() if status.state == "met")
    missing = tuple(item.id for item in state.goal.required if item.id not in met)
    given = partial(ev.VerdictGiven, met=met, missing=missing)
    if state.operator.escalation:
        return [given("escalate", why=shorten(state.operator.escalation.message, 300))]
    if ending_anyway:
        if unmet(state):
            cap = reached_cap(state)
            return [given("escalate", why=f"the `{cap}` cap is reached" if cap else "the review still objects")]
    elif escalation := _escalation(state, step):
        return [given("escalate", why=shorten(escalation.message, 300)), escalation]
    elif doubt := _doubt(state):
        return [given("rethink", why=doubt)]
    elif trouble := _trouble(state, step):
        return [given("recover", why=trouble)]
    if not missing:
        return [given("continue", why="the evidence is met")]
    return [given("continue", why="evidence moved" if step.seen.evidence_moved else "no sign of trouble")]


def _escalation(state: RunState, step: Step) -> ev.Escalated | None:
    answer = _escalate_at_answer(state, step)
    if answer and not answer.met:
        return ev.Escalated("escalate_at", answer.explanation)
    if state.unread:  # the operator's message may be what gets the worker unstuck
        return None
    for symptom in _symptoms(state):
        if symptom.level == "stop":
            return ev.Escalated("stuck", f"{symptom.rule}: {symptom.message}.")
    return None


def _doubt(state: RunState) -> str | None:
    """Why the approach should change, if it should."""
    if symptoms := _symptoms(state):
        return "; ".join(symptom.message for symptom in symptoms)
    if state.refuted:
        return f"the claim was refuted by {some([key.lstrip('@') for key in unmet(state)])}"
    return None


def _trouble(state: RunState, step: Step) -> str | None:
    """An error to retry or report, if there was one."""
    if step.reply.flaw:
        return f"the reply could not be used ({step.reply.flaw})"
    if step.seen.silent:
        return "the reply made no tool call"
    if step.errors:
        return f"failed: {some(step.errors, 2)}"
    broken = [name for name, status in state.evidence.items() if status.state == "error"]
    return f"could not check {some(broken)}" if broken else None


def _symptoms(state: RunState) -> list[Symptom]:
    return state.worker.streaks.symptoms(state.goal.stuck)


def _alerted(state: RunState) -> bool:
    return bool(state.alerts) and state.alerts[-1].step == state.spent.steps


def _escalate_at_answer(state: RunState, step: Step) -> ev.Judged | None:
    finding = state.checks.findings.get(ESCALATE_AT)
    if finding and finding.seq > step.seq and isinstance(finding.event, ev.Judged):
        return finding.event
    return None

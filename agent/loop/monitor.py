"""The monitor: one verdict a step."""

from __future__ import annotations

from ...store import events as ev
from ...store.records import ESCALATE_AT
from ...store.state.run import RunState
from ...store.state.step import Step
from ...store.state.stuck import Symptom
from ...store.text import shorten, some
from ..models.metering.budget import reached_cap
from .status import unmet


def new_alerts(state: RunState) -> list[ev.Alerted]:
    if _alerted(state):
        return []
    return [ev.Alerted(s.rule, state.spent.steps, s.message) for s in _symptoms(state) if s.level == "alert"]


def must_ask_escalate_at(state: RunState, step: Step) -> bool:
    """Whether to ask the evaluator about `escalate_at`: once for each alert or refuted claim."""
    troubled = state.refuted or _alerted(state)
    return bool(state.goal.escalate_at) and troubled and _escalate_at_answer(state, step) is None


def judge_step(state: RunState, step: Step, *, ending_anyway: bool) -> list[ev.Event]:
    """The verdict, and any escalation. There is none if a success or a cap is ending the run anyway."""
    escalation = None if ending_anyway or state.operator.escalation else _escalation(state, step)
    met = tuple(name for name, status in state.evidence.items() if status.state == "met")
    missing = tuple(item.id for item in state.goal.required if item.id not in met)
    if cause := escalation or state.operator.escalation:
        verdict, why = "escalate", shorten(cause.message, 300)
    elif ending_anyway and unmet(state):
        verdict, why = "escalate", f"the `{reached_cap(state)}` cap is reached"
    elif not ending_anyway and (doubt := _doubt(state)):
        verdict, why = "rethink", doubt
    elif not ending_anyway and (trouble := _trouble(state, step)):
        verdict, why = "recover", trouble
    elif not missing:
        verdict, why = "continue", "the evidence is met"
    else:
        verdict, why = "continue", "evidence moved" if step.seen.evidence_moved else "no sign of trouble"
    return [ev.VerdictGiven(verdict, met, missing, why), *([escalation] if escalation else [])]


def _escalation(state: RunState, step: Step) -> ev.Escalated | None:
    if (answer := _escalate_at_answer(state, step)) and not answer.met:
        return ev.Escalated("escalate_at", answer.explanation)
    if state.unread:  # the operator's message may be what gets the worker unstuck
        return None
    stuck = next((symptom for symptom in _symptoms(state) if symptom.level == "stop"), None)
    return stuck and ev.Escalated("stuck", f"{stuck.rule}: {stuck.message}.")


def _doubt(state: RunState) -> str | None:
    """Why the approach should change, if it should."""
    if symptoms := _symptoms(state):
        return "; ".join(symptom.message for symptom in symptoms)
    return f"the claim was refuted by {some([key.lstrip('@') for key in unmet(state)])}" if state.refuted else None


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
    return finding.event if finding and finding.seq > step.seq and isinstance(finding.event, ev.Judged) else None

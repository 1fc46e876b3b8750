"""The monitor: one verdict a step."""

from __future__ import annotations

from ..store import events as ev
from ..store.records import ESCALATE_AT
from ..store.state import RunState
from ..store.step import Step
from ..store.text import brief, some
from .evidence.standing import unmet
from .stuck import symptoms


def new_alerts(state: RunState) -> list[ev.Alerted]:
    step = state.spent.steps
    if state.alerts and state.alerts[-1].step == step:
        return []
    return [
        ev.Alerted(s.rule, step, s.message) for s in symptoms(state.streaks, state.goal.stuck) if s.level == "alert"
    ]


def must_ask_escalate_at(state: RunState, step: Step) -> bool:
    troubled = state.refuted or (bool(state.alerts) and state.alerts[-1].step == state.spent.steps)
    asked = ESCALATE_AT in state.findings and state.findings[ESCALATE_AT].seq > step.seq
    return bool(state.goal.escalate_at) and troubled and not asked


def judge_step(state: RunState, step: Step, *, ending_anyway: bool) -> list[ev.Event]:
    """The verdict, with the escalation that it calls for. A success or a cap on the same step names the ending."""
    escalation = None if ending_anyway or state.escalation else _escalation(state, step)
    missing = tuple(item.id for item in state.goal.required if state.evidence[item.id].state != "met")
    met = tuple(name for name, standing in state.evidence.items() if standing.state == "met")
    if cause := escalation or state.escalation:
        verdict = ev.VerdictGiven("escalate", met, missing, brief(cause.message, 300))
    elif seen := symptoms(state.streaks, state.goal.stuck):
        verdict = ev.VerdictGiven("rethink", met, missing, "; ".join(symptom.message for symptom in seen))
    elif state.refuted:
        verdict = ev.VerdictGiven("rethink", met, missing, f"the claim was refuted by {some(unmet(state))}")
    elif trouble := _trouble(state, step):
        verdict = ev.VerdictGiven("recover", met, missing, trouble)
    else:
        why = "evidence moved" if step.seen.evidence_moved else "no sign of trouble"
        verdict = ev.VerdictGiven("continue", met, missing, why if missing else "the evidence is met")
    return [verdict, escalation] if escalation else [verdict]


def _escalation(state: RunState, step: Step) -> ev.Escalated | None:
    finding = state.findings.get(ESCALATE_AT)
    if finding and finding.seq > step.seq and not finding.met and isinstance(finding.event, ev.Judged):
        return ev.Escalated("escalate_at", finding.event.explanation)
    stuck = next((s for s in symptoms(state.streaks, state.goal.stuck) if s.level == "stop"), None)
    return stuck and ev.Escalated("stuck", f"{stuck.rule}: {stuck.message}.")


def _trouble(state: RunState, step: Step) -> str | None:
    if not step.reply.usable:
        return f"the reply could not be used ({step.reply.stop_reason})"
    if step.errors:
        return f"failed: {some(step.errors, 2)}"
    broken = [name for name, standing in state.evidence.items() if standing.state == "error"]
    return f"could not check {some(broken)}" if broken else None

"""Names the runner's next action from the state alone, so a fresh start and a resume are the same code."""

from __future__ import annotations

from ...store import events as ev
from ...store.records import ESCALATE_AT, Cost, Move
from ...store.state.run import RunState
from ...store.state.step import Step
from ..evidence import status
from ..metering.budget import reached_cap, why_fresh_conversation
from ..prompts.briefing import briefing
from . import actions as act
from . import monitor
from .actions import Action, Append


def decide(state: RunState) -> Action:
    return (
        recover(state)
        or (state.stop and act.End("stopped", state.stop))
        or _begin(state)
        or _run_calls(state)
        or _conclude(state, reached_cap(state))
        or _go_on(state)
    )


def recover(state: RunState) -> Action | None:
    """Finishes what was logged as begun, and carries out a person's answer about files. Nothing is run again."""
    if state.restoring:
        return act.FinishRestore(state.restoring)
    if state.trial_swap:
        return act.Restore("put_back", Move(state.trial_swap.after, state.trial_swap.before))
    if lost := state.reserved:
        cost = Cost(lost.usd, lost.tokens, estimated=True)
        return Append(ev.ModelFailed(lost.role, "The runner died during the call.", cost))
    if state.step and state.step.running:
        return act.RecoverCall(state.step.queue[0])
    if state.checking:
        return act.RecoverCheck(state.checking)
    if state.answer and (change := state.answer.request.change):
        approved = isinstance(state.answer, ev.Approved)
        return act.Restore("approval", change) if approved else act.Restore("undo", Move(change.after, change.before))
    return None


def _begin(state: RunState) -> Action | None:
    if state.baselined:
        return None
    if state.escalation:
        return _end_for(state.escalation)
    if state.layout is None:
        return act.Survey()
    due = status.due_checks(state, thorough=True, closing=False)
    return act.RunCheck(due[0]) if due else act.TakeBaseline()


def _run_calls(state: RunState) -> Action | None:
    step, escalation = state.step, state.escalation
    if not step or not step.queue:
        return None
    call = step.queue[0]
    if escalation and escalation.request and escalation.request.call == call:
        return None  # it waits for a person, and the rest with it
    approved = isinstance(state.answer, ev.Approved) and state.answer.request.call == call
    if not approved and (why := _why_not_run(state, step)):
        return Append(ev.ToolReturned(call.id, call.tool, False, f"Not run: {why}.", state.tree))
    tool = state.goal.tool(call.tool)
    for check in status.due_checks(state, thorough=True, closing=False):
        if tool and check.id in tool.requires:
            return act.RunCheck(check)
    return act.RunCall(call, approved)


def _why_not_run(state: RunState, step: Step) -> str | None:
    if step.abandoned or state.escalation:
        return step.abandoned or "the run was handed to a person first"
    spent, budget = state.spent, state.goal.budget
    if spent.tool_calls >= budget.tool_calls or spent.minutes >= budget.minutes:
        return "the budget ran out first"
    return None


def _conclude(state: RunState, cap: str | None) -> Action | None:
    """After a step: gather the evidence, give the verdict, and end the run if there is cause."""
    closing = state.is_deciding or cap is not None or state.signed == state.tree
    if action := _gather_evidence(state, closing):
        return action
    success = None if state.escalation or state.redirected else status.success(state, closing)
    if state.step and (action := _monitor(state, state.step, ending_anyway=bool(success or cap))):
        return action
    if state.escalation:
        return _end_for(state.escalation)
    if success:
        return act.Succeed(success)
    return act.End("budget", f"The `{cap}` cap is reached.", cap) if cap else None


def _gather_evidence(state: RunState, closing: bool) -> Action | None:
    """When `closing`, the run may end on the result. Only then, or as the checks turn met, is no effort spared."""
    thorough = closing or state.turned_met
    if checks := status.due_checks(state, thorough=thorough, closing=closing):
        return act.RunCheck(checks[0])
    if state.escalation or not state.spent.steps:
        return None
    if thorough and "evaluator" not in state.unaffordable and (due := status.due_questions(state, closing=closing)):
        return _judge(state, due[0])
    met, wrap_up = status.is_met(state), state.wrap_up
    if closing and not met and wrap_up and not wrap_up.restored and wrap_up.good.tree != state.tree:
        return act.FallBack(wrap_up.good)
    if not closing and met and (wrap_up.good.tree != state.tree if wrap_up else state.turned_met):
        return Append(ev.GoalMet(state.tree))
    return None


def _monitor(state: RunState, step: Step, *, ending_anyway: bool) -> Action | None:
    if step.phase == "open":
        return Append(ev.StepEnded(refuted=state.claimed and bool(status.unmet(state))))
    if step.phase == "judged":
        return None
    if alerts := monitor.new_alerts(state):
        return Append(*alerts)
    if not ending_anyway and not state.escalation and monitor.must_ask_escalate_at(state, step):
        return _judge(state, ESCALATE_AT)
    return Append(*monitor.judge_step(state, step, ending_anyway=ending_anyway))


def _judge(state: RunState, question: str) -> Action:
    return act.Judge(question) if state.retry_in is None else act.BackOff(state.retry_in)


def _end_for(escalation: ev.Escalated) -> Action:
    if escalation.reason in ("impossible", "start"):
        return act.End("impossible", escalation.message, "start" if escalation.reason == "start" else None)
    return act.End("needs_human", escalation.message, escalation.reason, escalation.request)


def _go_on(state: RunState) -> Action:
    if why := why_fresh_conversation(state):
        return act.OpenConversation(why)
    if not state.briefed and (text := briefing(state)):
        return Append(ev.Told(text))
    return act.AskWorker() if state.retry_in is None else act.BackOff(state.retry_in)

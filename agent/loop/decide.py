"""Names the runner's next action from the state alone, so a fresh start and a resume are the same code."""

from ...store import events as ev
from ...store.records import ESCALATE_AT, REVIEW, Cost, TreeDiff
from ...store.state.run import RunState
from ...store.state.step import Step
from .. import actions as act
from ..actions import Action, Append
from ..checks import status
from ..models.metering.budget import cap_message
from ..review.rules import next_review_action
from ..workers.kinds import rules_for
from ..workers.rules import not_run, why_calls_cannot_run
from . import monitor, wrap_up


def decide(state: RunState) -> Action:
    worker = rules_for(state.worker_name)
    return (
        recover(state)
        or (state.stop and act.End("stopped", state.stop))
        or _begin(state)
        or worker.continue_step(state)
        or _run_calls(state)
        or _conclude(state, worker.reached_cap(state))
        or worker.next_action(state)
    )


def recover(state: RunState) -> Action | None:
    """Finishes what was logged as begun, and carries out a person's answer about files. Nothing is run again."""
    if state.files.works_in_folder and state.files.layout is not None:
        return act.TakeOver()
    if state.files.restoring:
        return act.FinishRestore(state.files.restoring)
    if lost := state.reserved:
        cost = Cost(lost.usd, lost.tokens, estimated=True)
        return Append(ev.ModelFailed(lost.role, "The runner died during the call.", cost))
    if action := rules_for(state.worker_name).recover(state):
        return action
    if state.step and state.step.running:
        return act.RecoverCall(state.step.queue[0])
    if state.checks.checking:
        return act.RecoverCheck(state.checks.checking)
    if state.stop and state.is_trying_earlier_files:
        return wrap_up.return_to_later_files(state)
    change = state.operator.answer and state.operator.answer.request.change
    if not change:
        return None
    if isinstance(state.operator.answer, ev.Approved):
        return act.Restore("approval", change)
    return act.Restore("undo", TreeDiff(change.after, change.before))


def _begin(state: RunState) -> Action | None:
    if state.baselined:
        return act.HandIn(state.change.move) if state.change and not state.spent.steps else None
    if state.operator.escalation:
        return _end_for(state.operator.escalation)
    if state.files.layout is None:
        return act.Survey()
    due = status.due_checks(state, thorough=True, closing=False)
    return act.RunCheck(due[0]) if due else act.TakeBaseline()


def _run_calls(state: RunState) -> Action | None:
    step = state.step
    escalation = state.operator.escalation
    if not step or not step.queue:
        return None
    call = step.queue[0]
    if escalation and escalation.request and escalation.request.call == call:
        return None  # it waits for a person, and the rest with it
    approved = isinstance(state.operator.answer, ev.Approved) and state.operator.answer.request.call == call
    if not approved and (why := why_calls_cannot_run(state)):
        return Append(*not_run(state, [call], why))
    tool = state.goal.tool(call.tool)
    for check in status.due_checks(state, thorough=True, closing=False):
        if tool and check.id in tool.requires:
            return act.RunCheck(check)
    return act.RunCall(call, approved)


def _conclude(state: RunState, cap: str | None) -> Action | None:
    """After a step: gather the evidence, give the verdict, and end the run if there is cause."""
    wrapping_up = wrap_up.is_due(state, cap)
    closing = state.claim_open or cap is not None or wrapping_up or state.is_signed
    if action := _gather_evidence(state, closing, cap):
        return action
    success = status.success(state, closing, cap) if wrap_up.may_succeed(state) else None
    if state.step and (action := _monitor(state, state.step, ending_anyway=bool(success or cap))):
        return action
    if success:
        return act.Succeed(success)
    if state.is_trying_earlier_files:
        return wrap_up.return_to_later_files(state)
    if wrapping_up and (earlier := wrap_up.earlier_files(state)):
        return act.FallBack(earlier)
    if state.operator.escalation:
        return _end_for(state.operator.escalation)
    if cap:
        return act.End("budget", cap_message(state) + rules_for(state.worker_name).last_output(state), cap)
    return None


def _gather_evidence(state: RunState, closing: bool, cap: str | None) -> Action | None:
    """The next check or question. `closing` means that the run may end on the results.

    Slow checks and models are kept for when it may end, and for the step at which the checks turn met.
    """
    is_stuck = wrap_up.is_stuck_with_review(state)
    if checks := status.due_checks(state, thorough=closing or is_stuck or state.turned_met, closing=closing):
        return act.RunCheck(checks[0], closing)
    if not state.spent.steps or (state.operator.escalation and not is_stuck):
        return None
    if not cap and wrap_up.is_newly_met(state):
        return Append(ev.GoalMet(state.tree))
    is_final = closing and wrap_up.may_succeed(state)
    if is_final and status.are_others_due(state):
        return act.CheckOthers()
    if (is_final or (state.turned_met and not cap)) and state.worker.unaffordable.keys() <= {"worker"}:
        return next((_judge(state, question) for question in status.due_questions(state, closing=is_final)), None)
    return None


def _monitor(state: RunState, step: Step, *, ending_anyway: bool) -> Action | None:
    if step.phase == "open":
        return Append(ev.StepEnded(refuted=state.claimed and bool(status.unmet(state))))
    if step.phase == "judged":
        return None
    if alerts := monitor.new_alerts(state):
        return Append(*alerts)
    if not ending_anyway and not state.operator.escalation and monitor.must_ask_escalate_at(state, step):
        return _judge(state, ESCALATE_AT)
    return Append(*monitor.judge_step(state, step, ending_anyway=ending_anyway))


def _judge(state: RunState, question: str) -> Action:
    if state.worker.retry_in is not None:
        return act.BackOff(state.worker.retry_in)
    return next_review_action(state) if question == REVIEW else act.Judge(question)


def _end_for(escalation: ev.Escalated) -> Action:
    if escalation.reason == "after":
        return act.Requeue()
    if escalation.reason in ("impossible", "start"):
        return act.End("impossible", escalation.message, "start" if escalation.reason == "start" else None)
    return act.End("needs_human", escalation.message, escalation.reason, escalation.request)

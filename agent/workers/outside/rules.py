"""What an outside agent does next. It is frozen, except in a move from one request to the next."""

from ....store import events as ev
from ....store.records import Call
from ....store.state.run import RunState
from ....store.text import some
from ...actions import Action, Append, WorkerAction
from ...models.metering.budget import reached_cap, why_fresh_conversation
from ..prompts.goal_text import Wording
from ..rules import Rules, ask_or_back_off, not_run, prepare_turn, why_calls_cannot_run

WORDING = Wording(
    how_to_claim="end your turn",
    processes="What a command leaves running is paused between your steps.",
)


class StartAgent(WorkerAction, frozen=True):
    """Starts the agent, and lets it move until its first request."""


class ReleaseAgent(WorkerAction, frozen=True):
    """Gives the agent its reply, and lets it move until its next request or its exit."""


class RecoverAgent(WorkerAction, frozen=True):
    """Settles the changes of an agent that died with its runner."""


class OutsideRules(Rules):
    def next_action(self, state: RunState) -> Action:
        if action := prepare_turn(state, WORDING):
            return action
        if state.agent.phase == "off":
            return StartAgent()
        return ask_or_back_off(state)

    def continue_step(self, state: RunState) -> Action | None:
        """Keeps the agent going until it asks for its next step or exits."""
        agent = state.agent
        if state.step and state.step.queue:
            return _release_or_withhold(state, state.step.queue)
        if state.operator.escalation:
            return None
        if agent.changed_while_frozen:
            return _ask_who_changed(agent.changed_while_frozen)
        if agent.phase == "answered":
            return ReleaseAgent()
        if agent.phase == "asking" and agent.housekeeping and _has_room_for_housekeeping(state):
            return ask_or_back_off(state)
        return None

    def recover(self, state: RunState) -> Action | None:
        return RecoverAgent() if state.agent.phase == "moving" else None

    def last_output(self, state: RunState) -> str:
        output = state.agent.last_output
        return f" The agent's last output:\n{output}" if output else ""


def _release_or_withhold(state: RunState, calls: list[Call]) -> Action | None:
    """Releases the reply, or withholds it if any of its calls may not run: the agent would run them all."""
    if not state.agent.runs_itself(calls[0]):
        return None  # the runner's own calls go first
    if why := why_calls_cannot_run(state):
        return Append(*not_run(state, calls, why))
    if state.agent.phase != "answered":
        return Append(*not_run(state, calls, "you were stopped before you got that reply"))
    if state.spent.tool_calls + len(calls) > state.goal.budget.tool_calls:
        why = f"The agent's last reply made {len(calls)} calls at once."
        cap = ev.CapReached("worker", "tool_calls", why)
        return Append(cap, *not_run(state, calls, "the budget ran out first"))
    return ReleaseAgent()


def _ask_who_changed(paths: list[str]) -> Action:
    """A process can set a timer that wakes it, so being frozen does not prove that it was not the agent."""
    message = (
        f"{some(paths)} changed in the run's copy while the agent was frozen. "
        "If that was you, resume. If not, do not trust this run."
    )
    return Append(ev.Escalated("environment", message))


def _has_room_for_housekeeping(state: RunState) -> bool:
    return not reached_cap(state) and not why_fresh_conversation(state)

"""The pure half of a worker: what it does next, from the run's state alone. `decide` asks it."""

from collections.abc import Sequence

from ...store import events as ev
from ...store.records import Call
from ...store.state.run import RunState
from ..actions import Action, Append, BackOff, WorkerAction
from ..models.metering.budget import reached_cap, why_fresh_conversation
from .prompts.briefing import briefing
from .prompts.goal_text import Wording

WORDING = Wording(how_to_claim="call `finish`", processes="All that a command starts ends with it.")


class OpenConversation(WorkerAction, frozen=True):
    why: str


class AskModel(WorkerAction, frozen=True):
    pass


class Rules:
    """The built-in worker's rules. A worker that runs tools itself overrides them."""

    def next_action(self, state: RunState) -> Action:
        """The next action towards a new step. The last step is judged, and the run goes on."""
        return prepare_turn(state, WORDING) or ask_or_back_off(state)

    def continue_step(self, state: RunState) -> Action | None:
        """What must happen before the present step's calls are run, or the step is judged."""
        return None

    def recover(self, state: RunState) -> Action | None:
        """Finishes what the worker was doing when its runner died."""
        return None

    def reached_cap(self, state: RunState) -> str | None:
        """The cap under which it can take no further step."""
        return reached_cap(state)

    def last_output(self, state: RunState) -> str:
        """A sentence for the ending, with what the worker printed before a cap cut it off."""
        return ""


def prepare_turn(state: RunState, wording: Wording) -> Action | None:
    """Opens a conversation if one is needed, and tells the worker the news. None if both are done."""
    if why := why_fresh_conversation(state):
        return OpenConversation(why)
    if state.briefed:
        return None
    if news := briefing(state, wording):
        return Append(ev.Told(news))
    return None


def ask_or_back_off(state: RunState) -> Action:
    if state.worker.retry_in is None:
        return AskModel()
    return BackOff(state.worker.retry_in)


def why_calls_cannot_run(state: RunState) -> str | None:
    """Why the calls that are left in the present step must not run, if they must not."""
    if state.step and state.step.abandoned:
        return state.step.abandoned
    if state.operator.escalation:
        return "the run was handed to a person first"
    budget = state.goal.budget
    if state.spent.tool_calls >= budget.tool_calls or state.spent.minutes >= budget.minutes:
        return "the budget ran out first"
    return None


def not_run(state: RunState, calls: Sequence[Call], why: str) -> list[ev.ToolReturned]:
    """The results of calls that were never begun."""
    return [ev.ToolReturned(call.id, call.tool, False, f"Not run: {why}.", state.tree) for call in calls]

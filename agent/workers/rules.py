"""The pure half of a worker: what it does next, from the run's state alone. `decide` asks it."""

from __future__ import annotations

from abc import ABC, abstractmethod

from ...store.state.run import RunState
from ..actions import Action


class Rules(ABC):
    """Only `next_action` has to be written. The rest are for a worker that runs tools itself."""

    @abstractmethod
    def next_action(self, state: RunState) -> Action:
        """The next action towards a new step. The last step is judged, and the run goes on."""

    def continue_step(self, state: RunState) -> Action | None:
        """What must happen before the present step's calls are run, or the step is judged."""
        return None

    def recover(self, state: RunState) -> Action | None:
        """Finishes what the worker was doing when its runner died."""
        return None

    def last_output(self, state: RunState) -> str:
        """A sentence for the ending, with what the worker printed before a cap cut it off."""
        return ""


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

"""What becomes of a finished change that did not succeed. Nobody is there to try again, so the run ends."""

from ....store import events as ev
from ....store.goal.contract import Evidence
from ....store.records import REFUTED, REVIEW
from ....store.state.run import RunState
from ....store.text import shorten, some
from ...actions import Action, Append, End
from ...checks.status import unmet
from ..rules import Rules


class FinishedRules(Rules):
    def next_action(self, state: RunState) -> Action:
        causes = [_why_it_cannot_judge(state, name) for name in unmet(state)]
        if causes and all(causes):
            return End("needs_human", " ".join(causes), "environment")
        if not state.refuted:
            return Append(ev.StepEnded(refuted=True))
        return End("impossible", _refutation(state), REFUTED)

    def reached_cap(self, state: RunState) -> str | None:
        """It takes no further step, so only a review that cannot be paid for ends it at a cap."""
        return super().reached_cap(state) if state.worker.unaffordable else None


def _refutation(state: RunState) -> str:
    names = ["the review" if name == REVIEW else f"`{name}`" for name in unmet(state)]
    message = f"The change was refuted by {some(names)}."
    failing = [item for item in state.goal.checks if item.id in unmet(state)]
    failed_before = any(state.evidence[item.id].first != "met" for item in failing)
    if not (failed_before and state.change) or state.change.excused:
        return message
    if state.change.on_both_sides:
        paths = some(state.change.on_both_sides, 3)
        return f"{message} The base fails too, but it may have seen the change to {paths}, so that excuses nothing."
    return f"{message} The base fails too, but a check that you name must pass, apart from --may-fail."


def _why_it_cannot_judge(state: RunState, name: str) -> str:
    """Why an unmet check says nothing about the change, since it did no better without it. Empty if it does."""
    item = next((item for item in state.goal.checks if item.id == name), None)
    if item is None:
        return ""
    if state.checks.results[name].timed_out and state.evidence[name].first_timed_out:
        return f"`{name}` timed out with the change and without it. Give it longer with --timeout."
    if state.change and name in state.change.excused and _never_passed(state, item):
        last_line = state.checks.results[name].output.strip().rpartition("\n")[2]
        return (
            f"`{item.subject}` passes nothing with the change or without it ({shorten(last_line, 200)}). "
            "Mend that, or say what must pass with --check CMD."
        )
    return ""


def _never_passed(state: RunState, item: Evidence) -> bool:
    if state.evidence[item.id].first == "met":
        return False
    outcomes = [*state.checks.baselines.get(item.subject, {}).values(), *state.checks.latest_tests(item).values()]
    return "passed" not in outcomes

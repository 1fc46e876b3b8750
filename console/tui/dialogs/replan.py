"""The dialog that shows a replan's diff, says whether it weakens the goal, and asks for a reason."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from ....agent.control import caps, grants, replanning
from ....agent.goals.diff import goal_diff
from ....store.goal.contract import Goal
from ....store.log.database import Log
from ....store.log.runs import Run
from ..highlight import patch
from ..selection import Selection
from ..styled import GAP, GOOD, MUTED, Paragraph, prose, warning
from .confirm import Confirm, Done, Note
from .queue import raise_total


def raise_cap(selection: Selection) -> Confirm:
    """Raises the cap that ended the run: the goal's own by a replan, or else its queue's total."""
    run = selection.run
    if cap := caps.spent_cap(run):
        return review(run, caps.with_raised_cap(run, cap))
    assert selection.row
    return raise_total(selection.table, selection.row)


def grant(selection: Selection) -> Confirm:
    """Replans with the paths and hosts that the worker asked for."""
    run = selection.run
    assert run.summary.ending
    asked = [prose(run.summary.ending.message, lead=("The worker: ", MUTED)), GAP]
    return review(run, grants.granted_goal(run), grants.REASON, asked)


def review(run: Run, goal: Goal, reason: str = "", lead: Sequence[Paragraph] = ()) -> Confirm:
    old = run.summary.goal
    version = run.summary.version

    def body(_log: Log) -> Iterator[Paragraph]:
        yield from lead
        if not replanning.weakenings_of(run, goal):
            yield prose("This does not weaken the goal.", GOOD, ("✔ ", GOOD))
        yield from map(warning, replanning.replan_warnings(run, goal))
        yield GAP
        yield from patch(goal_diff(old, goal), "goal.toml")

    def on_confirm(log: Log, reason: str) -> Done:
        replanning.replan(log, run.id, goal, reason=reason, version=version)
        return Done(f"The goal is now version {version + 1}, and run {run.id} goes on under it.")

    if caps.spent_cap(run) and replace(goal, budget=old.budget) == old:
        reason = caps.REASON
    note = Note("Why does the goal change? (needed)", reason, first=True)
    return Confirm(f"Replan run {run.id} to version {version + 1}?", body, "replan", on_confirm, note)

"""The dialog that shows a replan's diff, says whether it weakens the goal, and asks for a reason."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain

from msgspec.structs import replace

from ....agent.control import caps, grants, replanning
from ....agent.goals.diff import goal_diff, weakenings
from ....store.goal.contract import Goal
from ....store.log.database import Log
from ....store.log.runs import Run
from ..highlight import patch
from ..log_pool import LogPool
from ..selection import Selection
from ..styled import GOOD, MUTED, WARNING, Paragraph, prose
from .confirm import Confirm, Done, Note
from .dialog import GAP
from .queue import raise_total


def raise_cap(selection: Selection) -> Confirm:
    """Raises the cap that ended the run: the goal's own by a replan, or else its queue's total."""
    run = selection.run
    if cap := caps.spent_cap(run):
        return review(selection.pool, run, caps.with_raised_cap(run, cap))
    return raise_total(selection)


def grant(selection: Selection) -> Confirm:
    """Replans with the paths and hosts that the worker asked for."""
    run, ending = selection.run, selection.run.summary.ending
    asked = [*prose(ending.message if ending else "", lead=("The worker: ", MUTED)), GAP]
    return review(selection.pool, run, grants.granted_goal(run), grants.REASON, asked)


def review(pool: LogPool, run: Run, goal: Goal, reason: str = "", lead: Sequence[Paragraph] = ()) -> Confirm:
    old, version = run.summary.goal, run.summary.version

    def on_confirm(log: Log, reason: str) -> Done:
        replanning.replan(log, run.id, goal, reason=reason, version=version)
        return Done(f"The goal is now version {version + 1}, and run {run.id} goes on under it.")

    if caps.spent_cap(run) and replace(goal, budget=old.budget) == old:
        reason = caps.REASON
    note = Note("Why does the goal change? (needed)", reason, first=True)
    body = pool.read(lambda _: [*lead, *_consequences(run, goal), GAP, *patch(goal_diff(old, goal), "goal.toml")])
    return Confirm(pool, f"Replan run {run.id} to version {version + 1}?", body, "replan", on_confirm, note)


def _consequences(run: Run, goal: Goal) -> list[Paragraph]:
    sound = [] if weakenings(run.summary.goal, goal) else prose("This does not weaken the goal.", GOOD, ("✔ ", GOOD))
    warnings = (prose(warning, f"bold {WARNING}", ("▲ ", WARNING)) for warning in replanning.replan_warnings(run, goal))
    return [*sound, *chain.from_iterable(warnings)]

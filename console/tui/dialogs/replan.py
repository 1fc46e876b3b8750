"""The dialog that shows a replan's diff, says whether it weakens the goal, and asks for a reason."""

from __future__ import annotations

from msgspec.structs import replace

from ....agent.control import answers
from ....agent.metering.budget import shares_used
from ....store.goal.contract import CAPS, Goal
from ....store.goal.diff import goal_diff, weakenings
from ....store.log.database import Log
from ....store.log.runs import Run
from ..highlight import patch
from ..log_pool import LogPool
from ..selection import Selection
from ..styled import GOOD, WARNING, Paragraph, prose
from .confirm import Confirm, Done, Note


def raise_cap(selection: Selection) -> Confirm:
    """Straight to the diff, with the spent cap doubled."""
    run, cap = selection.run, spent_cap(selection.run)
    assert cap
    goal = run.summary.goal
    allowed = getattr(goal.budget, cap)
    doubled = 2 * max(allowed, type(allowed)(round(getattr(run.spent, cap), 2)))
    return review(selection.pool, run, replace(goal, budget=replace(goal.budget, **{cap: doubled})))


def spent_cap(run: Run) -> str | None:
    ending = run.summary.ending
    return ending.reason if ending and ending.status == "budget" and ending.reason in CAPS else None


def review(pool: LogPool, run: Run, goal: Goal) -> Confirm:
    old, version = run.summary.goal, run.summary.version

    def on_confirm(log: Log, reason: str) -> Done:
        answers.replan(log, run.id, goal, reason=reason, version=version)
        return Done(f"The goal is now version {version + 1}, and run {run.id} goes on under it.")

    only_more_room = spent_cap(run) and replace(goal, budget=old.budget) == old
    note = Note("Why does the goal change? (needed)", "It needs more room" if only_more_room else "", first=True)
    body = pool.read(lambda _: [*_consequences(run, goal), Paragraph(), *patch(goal_diff(old, goal), "goal.toml")])
    return Confirm(pool, f"Replan run {run.id} to version {version + 1}?", body, "replan", on_confirm, note)


def _consequences(run: Run, goal: Goal) -> list[Paragraph]:
    used, weaker = shares_used(replace(run.summary, goal=goal), run.spent), weakenings(run.summary.goal, goal)
    warnings = [
        *(f"This weakens the goal: {how}" for how in weaker),
        *(f"The {cap} cap is already spent, so the worker gets no further step." for cap in used if used[cap] >= 1),
        *(["The pending request lapses."] if run.summary.pending else []),
    ]
    sound = [] if weaker else prose("This does not weaken the goal.", GOOD, ("✔ ", GOOD))
    return [*sound, *(row for warning in warnings for row in prose(warning, f"bold {WARNING}", ("▲ ", WARNING)))]

"""A replan: the diff, whether it weakens the goal, and a reason."""

from __future__ import annotations

from msgspec.structs import replace

from ....agent.control import answers
from ....agent.metering.budget import shares_used
from ....store.goal.contract import CAPS, Goal
from ....store.goal.diff import goal_diff, weakenings
from ....store.log.database import Log
from ....store.log.runs import Run
from ..desk import Desk
from ..highlight import patch
from ..ink import GOOD, WARNING, Passage, prose
from ..scene import Scene
from .confirm import Confirm, Done, Note
from .dialog import Dialog


def edit_goal(scene: Scene) -> Dialog[None]:
    from .goal_editor import GoalEditor  # a text area is heavy, and most visits need none

    return GoalEditor(scene)


def raise_cap(scene: Scene) -> Confirm:
    """Straight to the diff, with the spent cap doubled."""
    run, cap = scene.run, spent_cap(scene.run)
    assert cap
    goal = run.summary.goal
    allowed = getattr(goal.budget, cap)
    doubled = 2 * max(allowed, type(allowed)(round(getattr(run.spent, cap), 2)))
    return review(scene.desk, run, replace(goal, budget=replace(goal.budget, **{cap: doubled})))


def spent_cap(run: Run) -> str | None:
    ending = run.summary.ending
    return ending.reason if ending and ending.status == "budget" and ending.reason in CAPS else None


def review(desk: Desk, run: Run, goal: Goal) -> Confirm:
    old, version = run.summary.goal, run.summary.version

    def deed(log: Log, reason: str) -> Done:
        answers.replan(log, run.id, goal, reason=reason, version=version)
        return Done(f"The goal is now version {version + 1}, and run {run.id} goes on under it.")

    only_more_room = spent_cap(run) and replace(goal, budget=old.budget) == old
    note = Note("Why does the goal change? (needed)", "It needs more room" if only_more_room else "", first=True)
    body = desk.read(lambda _: [*_consequences(run, goal), Passage(), *patch(goal_diff(old, goal), "goal.toml")])
    return Confirm(desk, f"Replan run {run.id} to version {version + 1}?", body, "replan", deed, note)


def _consequences(run: Run, goal: Goal) -> list[Passage]:
    used, weaker = shares_used(replace(run.summary, goal=goal), run.spent), weakenings(run.summary.goal, goal)
    warnings = [
        *(f"This weakens the goal: {how}" for how in weaker),
        *(f"The {cap} cap is already spent, so the worker gets no further step." for cap in used if used[cap] >= 1),
        *(["The pending request lapses."] if run.summary.pending else []),
    ]
    sound = [] if weaker else prose("This does not weaken the goal.", GOOD, ("✔ ", GOOD))
    return [*sound, *(row for warning in warnings for row in prose(warning, f"bold {WARNING}", ("▲ ", WARNING)))]

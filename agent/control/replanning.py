"""Gives a run a new version of its goal."""

from msgspec.structs import replace

from ...store import events as ev
from ...store.errors import UserError
from ...store.goal.contract import Goal
from ...store.goal.hosts import PACKAGES
from ...store.log.database import Log
from ...store.log.runs import Run, get_run
from ..goals.amending import Options, amend
from ..goals.diff import goal_diff, weakenings
from ..models.metering.budget import shares_used
from ..sandbox.environment import freeze_environment
from ..sandbox.selection import check_enforces_hosts
from .answers import relaunch
from .eligibility import why_not_replan
from .goal_paths import check_paths
from .telling import author, checked_note


def replan(log: Log, run_id: str, goal: Goal, *, reason: str, version: int) -> None:
    """Logs the new goal, and continues a run that had ended. `version` is the one that the diff was shown against."""
    reason = checked_note(reason)
    if not reason:
        raise UserError("A replan needs a reason.")
    prices = log.home.settings().prices_for(goal)
    with log.transaction():  # so that a live run cannot end between the look and the event
        run = get_run(log, run_id)
        if run.summary.version != version:
            raise UserError(f"The goal of run {run.id} is now at version {run.summary.version}. Look at it again.")
        check_replan(log, run, goal)
        old = run.summary.goal
        weaker = tuple(weakenings_of(run, goal))
        event = ev.Replanned(goal, author(), reason, goal_diff(old, goal), bool(weaker), weaker, prices)
        if run.is_under_way:
            log.append(run_id, event)
            return
    relaunch(log, run, event)


def check_replan(log: Log, run: Run, goal: Goal) -> None:
    old = run.summary.goal
    if why := why_not_replan(run):
        raise UserError(why)
    if goal == old:
        raise UserError("The goal is the same as before, so there is nothing to replan.")
    if goal.workspace != old.workspace:
        raise UserError(
            f"A replan cannot move the run from {old.workspace} to {goal.workspace}. Start a new run there."
        )
    if goal.branch != old.branch:
        raise UserError("A replan cannot move a run onto a branch or off one, and an outside agent needs a branch.")
    if run.status == "running":
        if goal.sandbox != old.sandbox:
            raise UserError(f"The sandbox of a live run cannot change. `goalkeep stop {run.id}` first.")
        check_enforces_hosts(goal, run.summary.sandbox)
        if goal.agent != old.agent:
            raise UserError(f"The agent of a live run cannot change. `goalkeep stop {run.id}` first.")
    log.home.settings().prices_for(goal)
    if not run.summary.simulated:
        check_paths(log.home, goal, freeze_environment()["PATH"])


def weakenings_of(run: Run, goal: Goal) -> list[str]:
    """How the new goal is weaker. Granting `packages` on request does not count: the checks then prove more."""
    old = run.summary.goal
    wanted = run.summary.ending and run.summary.ending.wanted
    if wanted and PACKAGES in wanted.hosts and PACKAGES in goal.allow.hosts:
        old = amend(old, Options(hosts=[PACKAGES]))
    return weakenings(old, goal)


def replan_warnings(run: Run, goal: Goal) -> list[str]:
    """What a person should know before they confirm a replan."""
    warnings = [f"This weakens the goal: {how}" for how in weakenings_of(run, goal)]
    for cap, share in shares_used(replace(run.summary, goal=goal), run.spent).items():
        if share >= 1:
            warnings.append(f"The `{cap}` cap is already spent, so the worker gets no further step.")
    if run.summary.pending:
        warnings.append("The pending request lapses.")
    return warnings

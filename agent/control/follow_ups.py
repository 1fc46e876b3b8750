"""Asks for changes to a result, by queueing a run that starts from it."""

from pathlib import Path

from msgspec.structs import replace

from ...store.errors import UserError
from ...store.goal.contract import Evidence, Goal
from ...store.log.database import Log
from ...store.log.journal import Journal
from ...store.log.runs import get_run
from ...store.text import shorten
from ..goals.amending import with_evidence
from ..goals.reading import OBJECTIVE_ID
from .eligibility import why_not_ask_for_changes
from .queueing import Job, enqueue
from .telling import checked_note


def ask_for_changes(log: Log, run_id: str, changes: str) -> str:
    """Does what `queue CHANGES --after RUN` does, with that run's checks and terms. Returns the new run's id."""
    run = get_run(log, run_id)
    if why := why_not_ask_for_changes(run):
        raise UserError(why)
    if run.landed:
        raise UserError(f"Run {run.id} has landed, so queue the changes as a new run.")
    objective = checked_note(changes)
    if not objective:
        raise UserError("Say what should change.")
    state = Journal(log, run.id).state
    goal_file = Path(state.goal_file) if state.goal_file else None
    note = f"Your files have the work of run {run.id}, whose objective was: {shorten(state.goal.objective, 2_000)}"
    job = Job(_with_objective(state.goal, objective), goal_file, note=note)
    return enqueue(log, [job], after=run.id)[0]


def _with_objective(goal: Goal, objective: str) -> Goal:
    """The checks must go on passing. What a model judged, and any demand for new tests, were about the old work."""
    goal = goal.without([item for item in goal.success_evidence if item.judge])
    kept = tuple(replace(item, new=0) for item in goal.success_evidence)
    goal = replace(goal, objective=objective, success_evidence=kept, task=None)
    return with_evidence(goal, [Evidence(id=OBJECTIVE_ID, judge=objective)])

"""Continuing a run: approve, deny, resume and replan."""

from __future__ import annotations

import getpass
from collections.abc import Callable
from contextlib import suppress

from ...store import events as ev
from ...store.errors import UserError
from ...store.goal import Goal
from ...store.journal import Journal
from ...store.log import Log
from ...store.records import Move, Request
from ...store.replan import goal_diff, weakenings
from ...store.runs import Run, get_run
from ...store.summary import Summary
from ...store.text import some
from ..workspace.sandbox.environment import freeze_environment
from ..workspace.files import Workspace
from .launch import check_paths, hand_over, holding, prepare_launch
from .stopping import end_without_runner


def approve(log: Log, run_id: str, *, request_id: str | None = None, note: str = "") -> None:
    run = get_run(log, run_id)
    request = _pending(run, request_id, "approve")
    _relaunch(
        log, run.summary, ev.Approved(request, author(), note.strip()), lambda: _check_still_applies(log, run, request)
    )


def deny(log: Log, run_id: str, *, request_id: str | None = None, note: str = "") -> None:
    """With a note the worker goes on under that guidance. Without one the run is stopped."""
    run = get_run(log, run_id)
    denied = ev.Denied(_pending(run, request_id, "deny"), author(), note.strip())
    if denied.note:
        _relaunch(log, run.summary, denied)
        return
    with holding(log, run.summary.goal.workspace):
        _check_unchanged(log, run.summary)
        end_without_runner(log, run_id, f"The operator denied: {denied.request.summary}", denied)


def resume(log: Log, run_id: str, *, note: str = "") -> None:
    run = get_run(log, run_id)
    if why := why_not_resume(run):
        raise UserError(why)
    _relaunch(log, run.summary, ev.Resumed(author(), note.strip()))


def replan(log: Log, run_id: str, goal: Goal, *, reason: str, version: int) -> None:
    """`version` is the one that the person saw the diff against."""
    run = get_run(log, run_id)
    old = run.summary.goal
    check_replan(log, run, goal)
    if not reason.strip():
        raise UserError("A replan needs a reason.")
    if run.summary.version != version:
        raise UserError(f"The goal of run {run.id} is now at version {run.summary.version}. Look at it again.")
    weaker = tuple(weakenings(old, goal))
    prices = log.home.settings().prices_for(goal)
    event = ev.Replanned(goal, author(), reason.strip(), goal_diff(old, goal), bool(weaker), weaker, prices)
    with log.transaction():
        run = get_run(log, run_id)
        if run.status == "running" and run.summary.version == version:
            log.append(run_id, event)
            return
    if run.summary.version != version or run.status == "success":
        raise UserError(f"Run {run.id} has moved on meanwhile. Look at it again.")
    _relaunch(log, run.summary, event)


def check_replan(log: Log, run: Run, goal: Goal) -> None:
    old = run.summary.goal
    if run.status == "success":
        raise UserError(f"Run {run.id} has succeeded, so there is nothing to replan. Start a new run.")
    if goal == old:
        raise UserError("The goal is the same as before, so there is nothing to replan.")
    if goal.workspace != old.workspace:
        raise UserError(
            f"A replan cannot move the run from {old.workspace} to {goal.workspace}. Start a new run there."
        )
    if run.status == "running" and goal.sandbox != old.sandbox:
        raise UserError(f"The sandbox of a live run cannot change. `goalkeep stop {run.id}` first.")
    log.home.settings().prices_for(goal)
    if not run.summary.simulated:
        check_paths(log.home, goal, freeze_environment()["PATH"])


def why_not_resume(run: Run) -> str | None:
    ending, pending = run.summary.ending, run.summary.pending
    if run.status in ("running", "success"):
        return f"Run {run.id} {'is already running' if run.status == 'running' else 'has succeeded'}; there is nothing to resume."
    if pending and (pending.kind == "approval" or pending.in_place):
        return f"Run {run.id} waits for an answer: `goalkeep approve {run.id}` or `goalkeep deny {run.id}`."
    if ending and ending.status == "budget" and ending.reason != "daily_usd":
        return f"Run {run.id} has spent its `{ending.reason}` cap. Raise it with `goalkeep replan {run.id} --reason …`."
    return None


def why_not_answer(run: Run, verb: str) -> str | None:
    if run.summary.pending:
        return None
    ending = run.summary.ending
    state = f"{run.status} ({ending.reason})" if ending and ending.reason else run.status
    fits = "replan" if run.status == "budget" and why_not_resume(run) else "resume"
    remedy = "" if run.status in ("running", "success") else f" `goalkeep {fits} {run.id}` continues it."
    return f"Run {run.id} has nothing to {verb}: its status is {state}.{remedy}"


def author() -> str:
    with suppress(KeyError, OSError):
        return getpass.getuser()
    return "operator"


def _pending(run: Run, request_id: str | None, verb: str) -> Request:
    request = run.summary.pending
    if request is None:
        raise UserError(why_not_answer(run, verb))
    if request_id not in (None, request.id):
        raise UserError(
            f"Request {request_id} is no longer pending. Run {run.id} now asks, as {request.id}: {request.summary}"
        )
    return request


def _relaunch(log: Log, seen: Summary, event: ev.Event, check: Callable[[], None] = lambda: None) -> None:
    goal = event.goal if isinstance(event, ev.Replanned) else seen.goal
    launched = prepare_launch(log, goal, simulated=seen.simulated)
    try:
        with holding(log, goal.workspace) as lock:
            _check_unchanged(log, seen)
            check()
            hand_over(log, lock, seen.id, [event, launched])
    except UserError:
        _check_unchanged(log, seen)  # of two answers that race, the loser is told so
        raise


def _check_unchanged(log: Log, seen: Summary) -> None:
    if get_run(log, seen.id).summary.seq != seen.seq:
        raise UserError(f"Run {seen.id} was answered or changed by someone else just now, so this did nothing.")


def _check_still_applies(log: Log, run: Run, request: Request) -> None:
    """A sign-off is for all the files as they were shown, and a refused change for the files that it touches."""
    if request.call:
        return
    workspace, change = Workspace(Journal(log, run.id)), request.change
    shown = (change.after if request.in_place else change.before) if change else request.tree
    changed = {found.path for found in workspace.changes(Move(shown, workspace.snapshot()))}
    if change:
        changed &= {found.path for found in workspace.changes(change)}
    if changed:
        way_on = f"goalkeep {'deny' if request.in_place else 'resume'} {run.id}"
        raise UserError(
            f"The request is void: {some(sorted(changed))} changed since it was made. `{way_on}` goes on from here."
        )

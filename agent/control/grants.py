"""Granting the paths and hosts that a worker asked for when it escalated. A grant is a replan."""

import shlex

from ...store.errors import UserError
from ...store.goal.contract import Goal
from ...store.log.runs import Run
from ...store.records import Wanted
from ..goals.amending import Options, amend

REASON = "As the worker asked"


def granted_goal(run: Run) -> Goal:
    if why := why_not_grant(run):
        raise UserError(why)
    wanted = _wanted(run)
    return amend(run.summary.goal, Options(unprotect=wanted.unprotect, hosts=wanted.hosts))


def why_not_grant(run: Run) -> str | None:
    if _wanted(run) == Wanted():
        return f"The worker of run {run.id} is not asking for a path or a host."
    return None


def granting_command(run: Run) -> str | None:
    """The command that replans to `granted_goal`, if there is anything to grant."""
    wanted = _wanted(run)
    options = [f"--unprotect {shlex.quote(pattern)}" for pattern in wanted.unprotect]
    options += [f"--allow {shlex.quote(host)}" for host in wanted.hosts]
    if not options:
        return None
    return f'goalkeep replan {run.id} {" ".join(options)} --reason "{REASON}"'


def _wanted(run: Run) -> Wanted:
    return (run.summary.ending and run.summary.ending.wanted) or Wanted()

"""Writes a run's ending."""

from __future__ import annotations

from contextlib import suppress

from msgspec.structs import replace

from ...store import events as ev
from ...store.errors import UserError
from ...store.log.journal import Journal
from ...store.records import Ending, Request
from ...store.state.run import RunState
from ..checks.status import success_stamp
from ..files.workspace import Workspace
from ..runtime import Runtime
from ..sandbox.folders import remove_tree
from .branching import branches_for
from .risks import residual_risks
from .signoff import signoff_request


def ended(
    state: RunState, status: Ending, message: str, reason: str | None = None, request: Request | None = None
) -> ev.Ended:
    """Builds any ending but success."""
    escalation = state.operator.escalation
    wanted = escalation.wanted if escalation and escalation.message == message else None
    return ev.Ended(status, "CLAIMED" if state.refuted else "HANDED OFF", message, reason, request, wanted=wanted)


def succeed(runtime: Runtime, message: str) -> None:
    """Ends the run as a success, or asks for the sign-off if that is all that is left."""
    state = runtime.state
    if runtime.workspace.notice_edits():
        return  # the evidence must hold on the files as they are now
    risks = residual_risks(runtime)
    if request := signoff_request(runtime.workspace):
        ending = ev.Ended("needs_human", "HANDED OFF", request.summary, "signoff", request)
    else:
        ending = ev.Ended("success", success_stamp(state), message)
    log_ending(runtime.journal, runtime.workspace, ending.with_risks(risks))
    if ending.status == "success":
        runtime.sandbox.context.drop_caches()


def log_ending(journal: Journal, workspace: Workspace, ending: ev.Ended, *, forced: bool = False) -> None:
    """Writes the run's branch, logs the ending and deletes a success's copy. Every ending goes through here.

    It raises Overtaken if a person has acted since the ending was decided, unless it is `forced`.
    """
    try:
        branches = branches_for(journal, workspace, ending)
    except (UserError, OSError) as error:
        branches, ending = [], _without_branch(journal.state, ending, str(error))
    (journal.append if forced else journal.append_if_current)(*branches, ending)
    if ending.status == "success" and workspace.location.is_private:
        with suppress(OSError):  # `forget` deletes what is left
            remove_tree(workspace.location.copy)
            remove_tree(journal.log.home.run_folder(journal.state.id) / "layers")


def _without_branch(state: RunState, ending: ev.Ended, cause: str) -> ev.Ended:
    """The ending when the branch cannot be written. A success becomes `needs_human`, since nobody could land it."""
    said = "" if cause in ending.message else f" {cause}"
    note = f"Its branch could not be written.{said} `goalkeep diff {state.id}` has the changes."
    if ending.status == "success":
        return ended(state, "needs_human", f"The evidence is met. {note}", "environment")
    return replace(ending, message=f"{ending.message} {note}")

"""Writes a run's ending."""

from __future__ import annotations

from contextlib import suppress

from msgspec.structs import replace

from ...store import events as ev
from ...store.errors import UserError
from ...store.log.journal import Journal
from ...store.records import Ending, Request
from ...store.state.run import RunState
from ..evidence.status import success_stamp
from ..prompts.goal_text import bullets, result_text
from ..runtime import Runtime
from ..sandbox.folders import remove_tree
from ..workspace.refusals import request_id
from ..workspace.workspace import Workspace
from .branching import branches_for
from .risks import residual_risks

SIGNOFF_DIFF_LIMIT = 100_000


def ended(
    state: RunState, status: Ending, message: str, reason: str | None = None, request: Request | None = None
) -> ev.Ended:
    """Any ending but success."""
    return ev.Ended(status, "CLAIMED" if state.refuted else "HANDED OFF", message, reason, request)


def succeed(runtime: Runtime, message: str) -> None:
    state = runtime.state
    if runtime.workspace.notice_edits():
        return  # the evidence must hold on the files as they are now
    risks = tuple(residual_risks(runtime)) if state.spent.steps else ()
    if state.goal.needs_signoff and state.operator.signed != state.tree and state.spent.steps:
        request = _signoff(runtime)
        ending = ev.Ended("needs_human", "HANDED OFF", request.summary, "signoff", request, risks)
    else:
        ending = ev.Ended("success", success_stamp(state), message, risks=risks)
    log_ending(runtime.journal, runtime.workspace, ending)


def log_ending(journal: Journal, workspace: Workspace, ending: ev.Ended, *, whatever_happened: bool = False) -> None:
    """Every ending goes through here, so that a run's branch is written first. A success then gives up its copy."""
    try:
        branches = branches_for(journal, workspace, ending)
    except (UserError, OSError) as error:
        branches, ending = [], _without_branch(journal.state, ending, str(error))
    (journal.append if whatever_happened else journal.append_if_current)(*branches, ending)
    if ending.status == "success" and workspace.location.is_private:
        with suppress(OSError):  # `forget` deletes what is left
            remove_tree(workspace.location.copy)


def _without_branch(state: RunState, ending: ev.Ended, cause: str) -> ev.Ended:
    """A success with no branch would be a result that nobody can take, so it waits for a resume."""
    said = "" if cause in ending.message else f" {cause}"
    note = f"Its branch could not be written.{said} `goalkeep diff {state.id}` has the changes."
    if ending.status == "success":
        return ended(state, "needs_human", f"The evidence is met. {note}", "environment")
    return replace(ending, message=f"{ending.message} {note}")


def _signoff(runtime: Runtime) -> Request:
    state = runtime.state
    asked = [item.human for item in state.goal.required if item.human]
    summary = f"Sign off: {'; '.join(asked)}" if asked else "Sign off the work: only the evaluator has vouched for it"
    results = bullets(
        result_text(state, finding.event) for key, finding in state.checks.findings.items() if key in state.evidence
    )
    patch = runtime.workspace.snapshots.patch(state.start, state.tree, SIGNOFF_DIFF_LIMIT + 1)
    diff = patch[:SIGNOFF_DIFF_LIMIT].decode(errors="replace")
    diff += f"\n[cut here; `goalkeep diff {state.id}` has it all]" if len(patch) > SIGNOFF_DIFF_LIMIT else ""
    return Request(request_id(), "signoff", summary, f"{results}\n\n{diff}".strip(), tree=state.tree)

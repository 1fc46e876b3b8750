"""Writes a run's ending."""

from __future__ import annotations

from ...store import events as ev
from ...store.records import Ending, Request
from ...store.state.run import RunState
from ..evidence.status import success_stamp
from ..prompts.goal_text import bullets, result_text
from ..runtime import Runtime
from ..workspace.refusals import request_id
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
    runtime.journal.append_if_current(ending)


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

"""Why a run cannot be answered, resumed, replanned or built on. The console asks without loading those actions."""

from ...store.log.runs import Run
from .caps import cap_raising_command


def why_not_resume(run: Run) -> str | None:
    ending = run.summary.ending
    pending = run.summary.pending
    if run.is_under_way:
        return f"Run {run.id} is already {run.status}, so there is nothing to resume."
    if run.status == "success":
        return f"Run {run.id} has succeeded, so there is nothing to resume."
    if pending and (pending.kind == "approval" or pending.in_place):
        return answer_first(run)
    if ending and (command := cap_raising_command(run)):
        return f"Run {run.id} has spent its `{ending.reason}` cap, which only a replan raises: `{command}`."
    return None


def why_not_answer(run: Run, verb: str) -> str | None:
    if run.summary.pending:
        return None
    ending = run.summary.ending
    state = f"{run.status} ({ending.reason})" if ending and ending.reason else run.status
    fits = cap_raising_command(run) or f"goalkeep resume {run.id}"
    remedy = "" if run.status in ("running", "queued", "success") else f" `{fits}` continues it."
    return f"Run {run.id} has nothing to {verb}: its status is {state}.{remedy}"


def answer_first(run: Run) -> str:
    return f"Run {run.id} waits for an answer: `goalkeep approve {run.id}` or `goalkeep deny {run.id}`."


def why_not_replan(run: Run) -> str | None:
    if run.status == "success":
        return f"Run {run.id} has succeeded, so there is nothing to replan. Start a new run."
    # A lapsed request would leave the forbidden change in the files, neither allowed nor undone.
    return answer_first(run) if run.summary.pending and run.summary.pending.in_place else None


def why_not_ask_for_changes(run: Run) -> str | None:
    if run.summary.pending:
        return f"Run {run.id} waits for an answer. Deny it with a note to ask for changes."
    if not (run.status == "success" and run.branch):
        return f"Run {run.id} is no success on a branch, so there is no result to build on."
    if run.summary.simulated:
        return "A demo's worker follows a script, and cannot take requests."
    if not run.summary.goal.has_worker:
        return f"Run {run.id} had no worker. A retry hands it to one."
    return None

"""Policy by effect: what a call or a check changed is compared with what it may, and the rest is refused."""

from __future__ import annotations

import secrets
from collections.abc import Sequence
from typing import NamedTuple

from ...store import events as ev
from ...store.records import Call, Move, Request
from ...store.state.run import RunState
from ...store.text import some
from .policy.rules import DEPENDENCY, GIT
from .snapshots import Change
from .workspace import Workspace

REFUSALS_TO_STOP = 3
DIFF_LIMIT = 200_000


class Ruling(NamedTuple):
    allowed: list[Change]
    reason: str | None
    events: list[ev.Event]  # to append along with the result


def refuse(state: RunState, reason: str, request: Request | None = None, *, stop: bool = False) -> list[ev.Event]:
    events: list[ev.Event] = [ev.Refused(reason, request.detail if request and request.change else "")]
    if stop or state.goal.on_refusal == "stop" or state.files.refusals + 1 >= REFUSALS_TO_STOP:
        events.append(ev.Escalated("refusal", reason, request))
    return events


def request_id() -> str:
    return secrets.token_hex(3)


def rule_on(
    workspace: Workspace,
    state: RunState,
    changes: list[Change],
    after: str,
    *,
    culprit: Call | str,
    unguarded: Sequence[str] = (),
    after_crash: bool = False,
) -> Ruling:
    """`culprit` is a call, or a check's id. `unguarded` lists changed paths that no snapshot holds."""
    by_check = isinstance(culprit, str)
    who = f"The check `{culprit}`" if by_check else f"`{culprit.tool}`"
    objections = {change: why for change in changes if (why := workspace.objection(change, by_check=by_check))}
    if unguarded:  # it may have moved a repository or a dependency folder, and an undo would then delete it
        objections = {change: why for change, why in objections.items() if change.old or why not in (GIT, DEPENDENCY)}
    allowed = [change for change in changes if change not in objections]
    lasting = (
        f"{who} changed {some(unguarded)}, which this sandbox cannot guard and goalkeep cannot undo. "
        if unguarded
        else ""
    )
    if not objections:
        return Ruling(allowed, lasting or None, refuse(state, lasting.strip(), stop=True) if unguarded else [])

    kept = workspace.snapshots.patched(after, [change.reversed() for change in objections])
    paths = some([f"{change.path} ({why})" for change, why in objections.items()], 3)
    if after_crash:
        reason = (
            f"{who} was cut off, and {paths} changed since it began. That may be your own edit, so it is still there."
        )
    else:
        reason = f"{lasting}{who} changed {paths}. That change was undone."
    diff = workspace.snapshots.patch(kept, after, DIFF_LIMIT + 1)
    detail = diff[:DIFF_LIMIT].decode(errors="replace") + ("\n[the diff is cut here]" if len(diff) > DIFF_LIMIT else "")
    request = Request(
        request_id(), "refusal", f"Change {paths}", detail, change=Move(kept, after), in_place=after_crash
    )
    undo = [] if after_crash else [ev.Restoring("undo", Move(after, kept))]
    return Ruling(allowed, reason, [*refuse(state, reason, request, stop=after_crash or bool(unguarded)), *undo])

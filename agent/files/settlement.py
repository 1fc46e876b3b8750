"""Settles a set of changes to the copy: applies the policy, and refuses and undoes what is forbidden.

Policy goes by effect, so it is the same for a tool call, a check and an outside agent's step.
"""

import secrets
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from ...store import events as ev
from ...store.records import FileChange, Request, TreeDiff
from ...store.state.run import RunState
from ...store.text import some
from ..paths import is_within
from .snapshots import Change, Snapshots
from .workspace import Workspace

DIFF_LIMIT = 200_000
REFUSALS_TO_STOP = 3


@dataclass(frozen=True)
class Author:
    """Whatever was running while the files changed."""

    name: str  # as it begins a sentence
    is_check: bool = False
    granted: tuple[str, ...] = ()  # it may change anything in these paths of the workspace; "." is all of it


class Settlement(NamedTuple):
    """What `settle` found and ruled."""

    move: TreeDiff  # all that changed, before any undo
    allowed: tuple[FileChange, ...]
    sanctioned: TreeDiff | None = None  # the part of that which was granted
    refusal: str | None = None
    events: tuple[ev.Event, ...] = ()  # to append after the author's result; the runner then carries out an undo
    spared: tuple[str, ...] = ()  # put back, since the author wrote over the operator's edits without seeing them


def settle(workspace: Workspace, author: Author) -> Settlement:
    """Rules on all that has changed in the copy since the latest logged snapshot."""
    state = workspace.state
    snapshots = workspace.snapshots
    diff = TreeDiff(state.tree, workspace.snapshot() if workspace.copy.exists else state.tree)
    changes = workspace.changes(diff)
    if not state.baselined:  # the worker has had no hand in these
        return Settlement(diff, snapshots.describe(changes))
    to_task_list = [change for change in changes if workspace.policy.is_task_list(change.path) and not author.is_check]
    refused: dict[Change, str] = {}
    for change in changes:
        if _is_granted(author, change) or change in to_task_list:
            continue
        if why := workspace.why_refused(change, by_check=author.is_check):
            refused[change] = why
    spared = [] if author.is_check else snapshots.overwritten(unseen_edits(workspace), changes)
    undone = {*spared, *refused, *to_task_list}
    kept = [change for change in changes if change not in undone]
    granted = [change for change in kept if _is_granted(author, change)]
    refusal, events = _refusal(workspace, author, diff.after, refused)
    if undone:
        events += (ev.Restoring("undo", TreeDiff(diff.after, _without(snapshots, diff.after, undone))),)
    sanctioned = workspace.diff_by(granted) if granted else None
    ignored = {change.path for change in workspace.project.off_branch(diff.after)} if kept else set[str]()
    allowed = tuple(replace(file, ignored=file.path in ignored) for file in snapshots.describe(kept))
    return Settlement(diff, allowed, sanctioned, refusal, events, tuple(change.path for change in spared))


def refuse(state: RunState, reason: str, request: Request | None = None) -> tuple[ev.Event, ...]:
    """The events that refuse a call or a change, and hand it to a person when they must."""
    refused = ev.Refused(reason, request.detail if request and request.change else "")
    if state.goal.on_refusal != "undo" or state.files.refusals + 1 >= REFUSALS_TO_STOP:
        return refused, ev.Escalated("refusal", reason, request)
    return (refused,)


def request_id() -> str:
    return secrets.token_hex(3)


def unseen_edits(workspace: Workspace) -> list[Change]:
    """The operator's edits that the worker has not been told of."""
    edits = [event.move for event in workspace.state.worker.news if isinstance(event, ev.OperatorEdited)]
    return [change for edit in edits for change in workspace.changes(edit)]


def _without(snapshots: Snapshots, tree: str, changes: Iterable[Change]) -> str:
    return snapshots.patched(tree, [change.reversed() for change in changes])


def _is_granted(author: Author, change: Change) -> bool:
    return "." in author.granted or is_within(change.path, author.granted)


def _refusal(
    workspace: Workspace, author: Author, after: str, refused: dict[Change, str]
) -> tuple[str | None, tuple[ev.Event, ...]]:
    if not refused:
        return None, ()
    paths = some([f"{change.path} ({why})" for change, why in refused.items()], 3)
    forbidden = TreeDiff(_without(workspace.snapshots, after, refused), after)
    detail = workspace.snapshots.excerpt(forbidden.before, after, DIFF_LIMIT)
    request = Request(request_id(), "refusal", f"Change {paths}", detail, change=forbidden)
    reason = f"{author.name} changed {paths}. That change was undone."
    return reason, refuse(workspace.state, reason, request)

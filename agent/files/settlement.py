"""Settles a set of changes: takes the snapshot, applies the policy, and refuses and undoes what is forbidden.

Policy goes by effect, so it is the same for a tool call, a check and an outside agent's step.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ...store import events as ev
from ...store.records import FileChange, Request, TreeDiff
from ...store.text import some
from .authorship import may_be_work, overwritten, snapshot_after_crash, unseen_edits
from .policy.rules import DEPENDENCY, GIT
from .refusals import refuse, request_id
from .snapshots import Change
from .workspace import Workspace

DIFF_LIMIT = 200_000


@dataclass(frozen=True)
class Author:
    """Whatever was running while the files changed."""

    name: str  # as it begins a sentence
    is_check: bool = False
    granted: tuple[Path, ...] = ()  # it may change anything in these
    may_install: bool = False  # it may make dependency folders and repositories
    paths: tuple[str, ...] | None = None  # the only ones that it can have changed, if that is known
    crashed: bool = False  # the runner died meanwhile, so the operator may have made some of the changes since
    beside_operator: bool = False  # its changes cannot be told from the operator's, and are not to be undone unasked


class Settlement(NamedTuple):
    """What `settle` found and ruled."""

    move: TreeDiff  # all that changed, before any undo
    allowed: tuple[FileChange, ...]
    sanctioned: TreeDiff | None = None  # the part of that which was granted
    refusal: str | None = None
    events: tuple[ev.Event, ...] = ()  # to append after the author's result; the runner then carries out an undo
    spared: tuple[str, ...] = ()  # put back, since it wrote over edits of the operator's that it had not seen


def settle(workspace: Workspace, author: Author, after: str | None = None) -> Settlement:
    """Rules on all that has changed since the latest logged snapshot. `after` is a new one, if the caller took it."""
    state, snapshots = workspace.state, workspace.snapshots
    known_secrets = [] if author.crashed else workspace.latest.secrets
    after = after or _snapshot(workspace, author)
    move, unguarded = TreeDiff(state.tree, after), _unguarded(workspace, author, known_secrets)
    changes = workspace.changes(move)
    if author.beside_operator:
        workspace.log_doubt([change for change in changes if may_be_work(snapshots, change)])
    if not state.baselined:  # the worker has had no hand in these
        return Settlement(move, snapshots.describe(changes))
    objections = _objections(workspace, author, changes, may_have_moved=bool(unguarded))
    spared = [] if author.is_check or author.crashed else overwritten(snapshots, unseen_edits(workspace), changes)
    refusal, events = _refusal(workspace, author, after, objections, unguarded)
    undone = spared if author.crashed or author.beside_operator else [*spared, *objections]
    kept = [change for change in changes if change not in objections and change not in spared]
    granted = [change for change in kept if _is_granted(workspace, author, change.path)]
    return Settlement(
        move,
        snapshots.describe(kept),
        TreeDiff(move.before, snapshots.patched(move.before, granted)) if granted else None,
        refusal,
        (*events, ev.Restoring("undo", TreeDiff(after, _without(workspace, after, undone)))) if undone else events,
        tuple(change.path for change in spared),
    )


def _snapshot(workspace: Workspace, author: Author) -> str:
    if author.crashed:
        return snapshot_after_crash(workspace)
    if author.paths is not None:
        return workspace.snapshot_of(author.paths)
    return workspace.snapshot_with_installed() if author.may_install else workspace.snapshot()


def _without(workspace: Workspace, tree: str, changes: Iterable[Change]) -> str:
    return workspace.snapshots.patched(tree, [change.reversed() for change in changes])


def _is_granted(workspace: Workspace, author: Author, path: str) -> bool:
    return any((workspace.root / path).is_relative_to(given) for given in author.granted)


def _unguarded(workspace: Workspace, author: Author, known_secrets: list[str]) -> list[str]:
    """The forbidden changes that no snapshot holds: those that the sandbox noticed, and new secrets."""
    noticed, workspace.unguarded = workspace.unguarded, []
    made = [] if author.is_check or author.crashed else workspace.forbidden_secrets(besides=set(known_secrets))
    return [*noticed, *(path for path in made if not _is_granted(workspace, author, path))]


def _objections(
    workspace: Workspace, author: Author, changes: list[Change], *, may_have_moved: bool
) -> dict[Change, str]:
    """The forbidden changes, with the reasons. A repository or dependency folder that was moved must not be deleted."""
    policed = (change for change in changes if not _is_granted(workspace, author, change.path))
    found = {change: why for change in policed if (why := workspace.objection(change, by_check=author.is_check))}
    return {c: why for c, why in found.items() if c.old or not may_have_moved or why not in (GIT, DEPENDENCY)}


def _refusal(
    workspace: Workspace, author: Author, after: str, objections: dict[Change, str], unguarded: list[str]
) -> tuple[str | None, tuple[ev.Event, ...]]:
    lasting = f"{author.name} changed {some(unguarded)}, which this sandbox cannot guard and goalkeep cannot undo."
    if not objections:
        return (lasting, refuse(workspace.state, lasting, stop=True)) if unguarded else (None, ())
    paths = some([f"{change.path} ({why})" for change, why in objections.items()], 3)
    forbidden, stays = TreeDiff(_without(workspace, after, objections), after), author.crashed or author.beside_operator
    diff = workspace.snapshots.excerpt(forbidden.before, after, DIFF_LIMIT)
    doubt = "That may be your own edit, so it is still there."
    if author.crashed:
        reason = f"{author.name} was cut off, and {paths} changed since it began. {doubt}"
    elif author.beside_operator:
        reason = f"{author.name} was running when {paths} changed. {doubt}"
    else:
        reason = f"{author.name} changed {paths}. That change was undone."
    reason = f"{lasting} {reason}" if unguarded else reason
    request = Request(request_id(), "refusal", f"Change {paths}", diff, change=forbidden, in_place=stays)
    return reason, refuse(workspace.state, reason, request, stop=stays or bool(unguarded))

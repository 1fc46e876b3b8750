"""Who wrote a change, where the operator may have been at work at the same time as a command."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from ...store import events as ev
from ...store.records import TreeDiff
from .snapshots import Change, Node, Snapshots
from .snapshots.limits import FileTooLarge
from .workspace import Workspace

_LAYOUT = b" \t\r\n\"',;()"  # all that a formatter adds or removes
_WORD = re.compile(rb"\w+")


def snapshot_after_crash(workspace: Workspace) -> str:
    """Takes a snapshot, and logs what changed after the runner's death as the operator's.

    A protected file is only logged as doubtful. A wrong guess there could weaken a check, so a person is asked.
    """
    if not workspace.is_shared:
        return workspace.snapshot()
    died = workspace.heartbeat.stopped_by_ns()
    after = _snapshot_without_large_files(workspace, made_after=died)
    changes = workspace.changes(TreeDiff(workspace.state.tree, after))
    later = [change for change in changes if _changed_after(workspace.root / change.path, died)]
    doubtful = {change for change in later if workspace.policy.protection(change.path, existed=bool(change.old))}
    workspace.log_edits([change for change in later if change not in doubtful])
    workspace.log_doubt([change for change in later if change in doubtful])
    return after


def _snapshot_without_large_files(workspace: Workspace, *, made_after: int) -> str:
    while True:
        try:
            return workspace.snapshot()
        except FileTooLarge as error:
            path, layout = os.path.relpath(error.path, workspace.root), workspace.layout
            if path in layout.large_ignored or not _changed_after(Path(error.path), made_after):
                raise
            workspace.log_layout(replace(layout, large_ignored=(*layout.large_ignored, path)))


def _changed_after(path: Path, moment_ns: int) -> bool:
    """Whether a file changed after a moment, by its ctime, which no program can set. If deleted, by its folder's."""
    for nearest in (path, *path.parents):
        with suppress(OSError):
            return nearest.lstat().st_ctime_ns > moment_ns
    return True


def may_be_work(snapshots: Snapshots, change: Change) -> bool:
    """Whether undoing a change could destroy something that a person wrote. Undoing a formatter's cannot."""
    if change.old is None or change.new is None:
        return change.new is not None
    old, new = (_substance(snapshots, node) for node in (change.old, change.new))
    return old is None or old != new


def may_be_a_save(snapshots: Snapshots, change: Change, command: str) -> bool:
    """Whether a change made during a command adds words that came neither from the command nor from the file."""
    if change.old is None and change.path.rpartition("/")[2] in command:
        return False  # as with `pytest > out.txt`
    added, old = snapshots.line_changes(change)[0], snapshots.lines(change.old) or []
    typed = command.replace("\\n", " ").encode(errors="replace")
    return not set(_WORD.findall(b" ".join(added))) <= set(_WORD.findall(b" ".join([typed, *old])))


def unseen_edits(workspace: Workspace) -> list[Change]:
    """The operator's edits that the worker has not been told of."""
    edits = (event.move for event in workspace.state.worker.news if isinstance(event, ev.OperatorEdited))
    return [change for move in edits for change in workspace.changes(move)]


def overwritten(snapshots: Snapshots, edits: Iterable[Change], changes: Iterable[Change]) -> list[Change]:
    """The changes that take away something which one of the edits had added."""
    by_path = {change.path: change for change in changes}
    lost = {edit.path for edit in edits if edit.path in by_path and _drops(snapshots, edit, by_path[edit.path])}
    return [by_path[path] for path in sorted(lost)]


def _drops(snapshots: Snapshots, edit: Change, change: Change) -> bool:
    if snapshots.lines(edit.new) is None:  # it is not text
        return change.old == edit.new
    added, removed = snapshots.line_changes(edit)[0], snapshots.line_changes(change)[1]
    return not {line for line in added if line.strip()}.isdisjoint(removed)


def _substance(snapshots: Snapshots, node: Node) -> bytes | None:
    """A text without its layout, or None for a file that is not text."""
    lines = snapshots.lines(node)
    return None if lines is None else b"".join(lines).translate(None, _LAYOUT)

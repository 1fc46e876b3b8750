"""What a run took away from the user's folder, and the command that brings it back."""

from collections.abc import Iterator

from msgspec import Struct

from ...store import events as ev
from ...store.log.database import Log
from ...store.state.summary import Summary
from ..files.snapshots import Change
from .history import snapshots_of

_HOW = {"rewind": "rewound", "bring_back": "replaced"}


class Loss(Struct):
    event: int  # its seq
    step: int
    how: str
    paths: tuple[str, ...]
    command: str


def losses(log: Log, run: Summary) -> list[Loss]:
    """The run's losses, oldest first. A run on a branch has none, since it never writes to the operator's files."""
    found = [] if run.goal.branch else [*_rewinds(log, run), *_overwrites(log, run)]
    return sorted(found, key=lambda loss: loss.event)


def _loss(run: Summary, entry: ev.Entry, how: str, paths: tuple[str, ...]) -> Loss:
    return Loss(entry.seq, entry.step, how, paths, f"goalkeep rewind {run.id} --undo {entry.seq}")


def _rewinds(log: Log, run: Summary) -> Iterator[Loss]:
    """The rewinds, except those that were taken back."""
    taken_back = {(e.move.after, e.move.before) for e in log.events(run.id, ev.Restoring) if e.purpose == "bring_back"}
    intent = None
    for entry in log.read(run.id, only=[ev.Restoring, ev.Restored]):
        match entry.event:
            case ev.Restoring(move=diff):
                intent = (diff.before, diff.after)
            case ev.Restored(purpose=purpose, paths=paths) if paths and purpose in _HOW and intent not in taken_back:
                yield _loss(run, entry, _HOW[purpose], paths)


def _overwrites(log: Log, run: Summary) -> Iterator[Loss]:
    """The calls that took away lines which the operator had added during the run."""
    snapshots = snapshots_of(log, run)
    edits: list[Change] = []
    tree = ""
    for entry in log.read(run.id, only=[ev.Surveyed, ev.ToolReturned, ev.OperatorEdited, ev.CheckRewrote, ev.Restored]):
        event = entry.event
        if isinstance(event, ev.OperatorEdited):
            edits += snapshots.changes(event.move.before, event.move.after)
        elif isinstance(event, ev.ToolReturned) and event.files and edits:
            kept = {file.path for file in event.files}  # it lists only the changes that were not undone
            changes = [change for change in snapshots.changes(tree, event.tree) if change.path in kept]
            paths = tuple(change.path for change in snapshots.overwritten(edits, changes))
            if paths:
                edits = [edit for edit in edits if edit.path not in paths]
                yield _loss(run, entry, "overwritten", paths)
        if isinstance(event, ev.OperatorEdited | ev.CheckRewrote):
            tree = event.move.after
        elif isinstance(event, ev.Surveyed | ev.ToolReturned | ev.Restored):
            tree = event.tree

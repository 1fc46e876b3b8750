"""What a run took away from the files that may have been the operator's, and the command that brings it back."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec import Struct

from ...store import events as ev
from ...store.log.database import Log
from ...store.records import Move
from ...store.state.summary import Summary
from ..workspace.authorship import overwritten
from ..workspace.snapshots import Change, Snapshots


class Loss(Struct):
    event: int  # its seq
    step: int
    how: str
    paths: tuple[str, ...]
    command: str


def losses(log: Log, run: Summary) -> list[Loss]:
    """Oldest first. A run on a branch never has the operator's files in its hands."""
    found = [] if run.goal.branch else [*_restores(log, run), *_overwrites(log, run)]
    return sorted(found, key=lambda loss: loss.event)


def undo_command(run: str, event: int) -> str:
    return f"goalkeep rewind {run} --undo {event}"


def _restores(log: Log, run: Summary) -> Iterator[Loss]:
    """A save during a command looks like the command's, so any undo or rewind may have taken one along."""
    entries = list(log.read(run.id, only=[ev.Restoring, ev.Restored]))
    intents = [entry.event for entry in entries if isinstance(entry.event, ev.Restoring)]
    offered = [intent.move for intent in intents if intent.purpose in ("approval", "bring_back")]
    offered += [run.pending.change] if run.pending and run.pending.change else []
    for intent, entry in zip(intents, entries[1::2], strict=False):
        done, is_settled = entry.event, Move(intent.move.after, intent.move.before) in offered
        if isinstance(done, ev.Restored) and done.paths and not is_settled and (how := _HOW.get(done.purpose)):
            yield Loss(entry.seq, entry.step, how, done.paths, undo_command(run.id, entry.seq))


_HOW = {"undo": "undone", "rewind": "rewound", "bring_back": "replaced"}


def _overwrites(log: Log, run: Summary) -> Iterator[Loss]:
    """The calls that took away lines which the operator had added during the run."""
    snapshots, edits = Snapshots(log.home.snapshots(run.project)), list[Change]()
    first = next(log.read(run.id, only=[ev.OperatorEdited]), None)
    for entry in log.read(run.id, after=first.seq - 1, only=[ev.OperatorEdited, ev.ToolReturned]) if first else ():
        if isinstance(event := entry.event, ev.OperatorEdited):
            edits += snapshots.changes(event.move.before, event.move.after)
        elif isinstance(event, ev.ToolReturned):
            written = {file.path for file in event.files}
            since = [Change(e.path, e.new, snapshots.find(event.tree, e.path)) for e in edits if e.path in written]
            if paths := tuple(change.path for change in overwritten(snapshots, edits, since)):
                edits = [edit for edit in edits if edit.path not in paths]
                yield Loss(entry.seq, entry.step, "overwritten", paths, undo_command(run.id, entry.seq))

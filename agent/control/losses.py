"""What a run took away from the files that may have been the operator's, and the command that brings it back."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec import Struct

from ...store import events as ev
from ...store.log.database import Log
from ...store.records import Call, TreeDiff
from ...store.state.summary import Summary
from ..files.authorship import may_be_a_save, overwritten
from ..files.snapshots import Change
from .history import snapshots_of

_HOW = {"undo": "undone", "rewind": "rewound", "bring_back": "replaced"}


class Loss(Struct):
    event: int  # its seq
    step: int
    how: str
    paths: tuple[str, ...]
    command: str


def losses(log: Log, run: Summary) -> list[Loss]:
    """The run's losses, oldest first. A run on a branch has none, since it never writes to the operator's files."""
    found = [] if run.goal.branch else [*_restores(log, run), *_overwrites(log, run)]
    return sorted(found, key=lambda loss: loss.event)


def undo_command(run: str, event: int) -> str:
    return f"goalkeep rewind {run} --undo {event}"


def _restores(log: Log, run: Summary) -> Iterator[Loss]:
    """The undos and rewinds. Any may have removed a save that was made during a command, and looked like its work."""
    entries = list(log.read(run.id, only=[ev.Restoring, ev.Restored]))
    intents = [entry.event for entry in entries if isinstance(entry.event, ev.Restoring)]
    offered = [intent.move for intent in intents if intent.purpose in ("approval", "bring_back")]
    offered += [run.pending.change] if run.pending and run.pending.change else []
    for intent, entry in zip(intents, entries[1::2], strict=False):
        done, is_settled = entry.event, TreeDiff(intent.move.after, intent.move.before) in offered
        if isinstance(done, ev.Restored) and done.paths and not is_settled and (how := _HOW.get(done.purpose)):
            yield Loss(entry.seq, entry.step, how, done.paths, undo_command(run.id, entry.seq))


def _overwrites(log: Log, run: Summary) -> Iterator[Loss]:
    """The calls that took away lines which the operator had added during the run, or may have during a command."""
    snapshots = snapshots_of(log, run)
    edits: list[Change] = []
    for entry, call, move in _moves(log, run):
        changes = snapshots.changes(move.before, move.after)
        if isinstance(entry.event, ev.ToolReturned):  # it lists only the changes that were not undone
            kept = {file.path for file in entry.event.files}
            changes = [change for change in changes if change.path in kept]
        if call and (paths := tuple(change.path for change in overwritten(snapshots, edits, changes))):
            edits = [edit for edit in edits if edit.path not in paths]
            yield Loss(entry.seq, entry.step, "overwritten", paths, undo_command(run.id, entry.seq))
        if call is None:
            edits += changes
        elif call.tool not in ("write", "edit"):
            command = " ".join(map(str, call.args.values()))
            edits += [change for change in changes if may_be_a_save(snapshots, change, command)]


def _moves(log: Log, run: Summary) -> Iterator[tuple[ev.Entry, Call | None, TreeDiff]]:
    """Each change to the files by a call, or with no call by the operator."""
    tree, call = "", None
    kinds = [ev.Surveyed, ev.ToolCalled, ev.ToolReturned, ev.OperatorEdited, ev.CheckRewrote, ev.Restored]
    for entry in log.read(run.id, only=kinds):
        match event := entry.event:
            case ev.ToolCalled():
                call = event.call
            case ev.ToolReturned() if call and event.files:
                yield entry, call, TreeDiff(tree, event.tree)
            case ev.OperatorEdited():
                yield entry, None, event.move
        if isinstance(event, ev.OperatorEdited | ev.CheckRewrote):
            tree = event.move.after
        elif isinstance(event, ev.Surveyed | ev.ToolReturned | ev.Restored):
            tree = event.tree

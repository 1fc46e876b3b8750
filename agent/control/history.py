"""What a run changed, without the operator's own edits, and what it took away from the user's folder."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path

from msgspec import Struct

from ...store import events as ev
from ...store.errors import UserError
from ...store.git import Git
from ...store.log.database import Log
from ...store.log.journal import Journal
from ...store.records import FileChange, TreeDiff
from ...store.state.files import Checkpoint
from ...store.state.run import RunState, fold
from ...store.state.summary import Summary
from ..files.snapshots import EMPTY_TREE, Change, Snapshots

_HOW = {"rewind": "rewound", "bring_back": "replaced"}


def diff(log: Log, summary: Summary, step: int | None = None, limit: int = -1) -> bytes:
    """The patch of the whole run or of one step. With a limit in bytes it is for reading, not for `git apply`."""
    snapshots = snapshots_of(log, summary)
    with reading_snapshots(summary), snapshots.in_use():
        if step is None:
            before, changes = _changes_of_run(log, snapshots, summary)
        else:
            before, changes = _changes_of_step(log, snapshots, summary, step)
        patch = snapshots.patch(before, snapshots.patched(before, changes), limit) if changes else b""
        return snapshots.with_sha256_ids(patch) if b"\nGIT binary patch\n" in patch and _uses_sha256(summary) else patch


def changed_files(log: Log, summary: Summary) -> tuple[FileChange, ...]:
    snapshots = snapshots_of(log, summary)
    with reading_snapshots(summary), snapshots.in_use():
        before, changes = _changes_of_run(log, snapshots, summary)
        return snapshots.count_lines(before, snapshots.patched(before, changes)) if changes else ()


def checkpoint_at(state: RunState, step: int) -> Checkpoint:
    if not state.files.checkpoints:
        raise UserError(f"Run {state.id} has taken no snapshot, so it has changed nothing.")
    if not 0 <= step <= state.spent.steps:
        raise UserError(f"Run {state.id} has no step {step}. Choose from 0, the start, to {state.spent.steps}.")
    return state.files.checkpoints[max(known for known in state.files.checkpoints if known <= step)]


def snapshots_of(log: Log, summary: Summary) -> Snapshots:
    return Snapshots(log.home.snapshots(summary.project))


@contextmanager
def reading_snapshots(summary: Summary) -> Generator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(f"The snapshots of run {summary.id} cannot be read: {error}") from error


def _changes_of_run(log: Log, snapshots: Snapshots, run: Summary) -> tuple[str, list[Change]]:
    """The snapshot that they begin from, and the changes."""
    edits = [edit.move for edit in log.events(run.id, ev.OperatorEdited)]
    move = TreeDiff(run.start or EMPTY_TREE, run.tree or EMPTY_TREE)
    return move.before, _without_edits(snapshots, move, edits)


def _changes_of_step(log: Log, snapshots: Snapshots, run: Summary, step: int) -> tuple[str, list[Change]]:
    state = Journal(log, run.id).state
    after = checkpoint_at(state, step)
    # Not the checkpoint of the step before, since a rewind may have come between them.
    before = fold(takewhile(lambda entry: entry.step < step, log.read(run.id))).checkpoint if step else after
    edits = state.files.operator_edits[before.edits : after.edits]
    return before.tree, _without_edits(snapshots, TreeDiff(before.tree, after.tree), edits)


def _without_edits(snapshots: Snapshots, move: TreeDiff, edits: Sequence[TreeDiff]) -> list[Change]:
    """Leaves out the files that only the operator changed, so that reversing the patch leaves their work alone."""
    changes = {change.path: change for change in snapshots.changes(move.before, move.after)}
    by_operator_alone = {path: change.old for path, change in changes.items()}
    for edit in edits:
        for change in snapshots.changes(edit.before, edit.after):
            if change.path in changes and by_operator_alone[change.path] == change.old:
                by_operator_alone[change.path] = change.new
    return [
        change
        for path, change in changes.items()
        if by_operator_alone[path] != change.new and ".git" not in path.split("/")
    ]


def _uses_sha256(summary: Summary) -> bool:
    is_there = Path(summary.project).is_dir()
    return is_there and Git(summary.project).ask("rev-parse", "--show-object-format") == "sha256"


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

"""The part of a run's state that follows its files: who changed them, and the states to go back to."""

from typing import NamedTuple

from msgspec import Struct

from .. import events as ev
from ..records import FileChange, Layout, TreeDiff
from .milestones import Milestones
from .summary import Summary


class Checkpoint(NamedTuple):
    """A workspace state to go back to, and how many of the operator's edits it already holds."""

    tree: str
    edits: int


class FilesState(Struct):
    copied: ev.Copied | None = None
    layout: Layout | None = None
    commit: str = ""
    checkpoints: dict[int, Checkpoint] = {}  # by step
    operator_edits: list[TreeDiff] = []  # with the changes that may be theirs
    edits_in_step: int = 0
    accepted: list[TreeDiff] = []  # changes that a person made or allowed
    sanctioned: list[TreeDiff] = []  # those of them that a declared tool made
    restoring: ev.Restoring | None = None  # begun, and not finished
    formatted: list[TreeDiff] = []  # by the checks, at the baseline
    folder: str = ""  # the snapshot that the user's folder last held, for a run that is not on a branch
    syncing: TreeDiff | None = None  # a write to that folder that has begun, and not finished
    works_in_folder: bool = False  # an older release ran it there with no copy, and nothing has synced since
    gone_back: TreeDiff | None = None  # from the worker's latest files to an earlier state that met the evidence
    ignored: set[str] = set()  # git-ignored files that the worker changed, on a branch
    untouched: str = ""  # the start, with the changes that others made while the worker had made none
    changed_lines: int = 0
    refusals: int = 0

    def checkpoint(self, tree: str) -> Checkpoint:
        return Checkpoint(tree, len(self.operator_edits))

    def apply(self, event: ev.Event, run: Summary, last: Milestones, tree_before: str) -> None:
        self._follow_folder(event, run)
        self.ignored.update(ignored_files(event))
        self._follow_untouched(event, tree_before)
        match event:
            case ev.Launched():
                self.refusals = 0
            case ev.Replied():
                self.edits_in_step = 0
                self.gone_back = None
            case ev.Ended():
                self.edits_in_step = 0
            case ev.Refused():
                self.refusals += 1
            case ev.Copied():
                self.copied = event
            case ev.Surveyed():
                self.layout = event.layout
                self.commit = self.commit or event.commit
                self.checkpoints[0] = Checkpoint(event.start, 0)
            case ev.ToolReturned():
                self.changed_lines += _lines(event.files)
                if event.sanctioned:
                    self.accepted.append(event.sanctioned)
                    self.sanctioned.append(event.sanctioned)
            case ev.AgentFrozen() | ev.AgentExited():
                self.changed_lines += _lines(event.files)
            case ev.OperatorEdited():
                self.operator_edits.append(event.move)
                self.edits_in_step += 1
                self.accepted.append(event.move)
            case ev.AuthorUnknown():
                self.operator_edits.append(event.move)
            case ev.CheckRewrote() if not run.baselined:
                self.formatted.append(event.move)
                self.accepted.append(event.move)
            case ev.Restoring() if event.purpose not in ("trial", "put_back"):
                self.restoring = event
            case ev.Restored() if self.restoring:
                self._finish_restore(self.restoring)
        # After a rewind or a wrap-up, the step's checkpoint is the way forward again, so it must stay as it is.
        if _is_part_of_a_step(event) and max(last.rewound, last.went_back) <= last.replied:
            self.checkpoints[run.spent.steps] = self.checkpoint(run.tree)

    def _follow_folder(self, event: ev.Event, run: Summary) -> None:
        match event:
            case ev.Launched() if event.format < 3:
                self.works_in_folder = not run.starting_point
            case ev.Syncing():
                self.folder = event.move.before
                self.syncing = event.move
            case ev.Synced():
                self.folder = event.tree
                self.syncing = None
                self.works_in_folder = False
            case ev.Surveyed() if self.layout is None:
                self.folder = event.tree
            case ev.Restoring(purpose="trial"):
                self.folder = event.move.after
            case ev.Restored(purpose="trial"):
                pass
            case ev.ToolReturned() | ev.OperatorEdited() | ev.CheckRewrote() | ev.Restored():
                if self.works_in_folder:
                    self.folder = run.tree

    def _follow_untouched(self, event: ev.Event, tree_before: str) -> None:
        if tree_before != self.untouched:
            return
        match event:
            case ev.Surveyed():
                self.untouched = event.tree
            case ev.OperatorEdited() | ev.CheckRewrote():
                self.untouched = event.move.after

    def _finish_restore(self, intent: ev.Restoring) -> None:
        self.restoring = None
        match intent.purpose:
            case "wrap_up":
                self.gone_back = intent.move
            case "go_on" | "rewind":
                self.gone_back = None
            case "bring_back":
                self.operator_edits.append(intent.move)
                self.accepted.append(intent.move)
            case "approval":
                self.accepted.append(intent.move)


def ignored_files(event: ev.Event) -> list[str]:
    """The files that the worker changed in this event, and that its branch will not have."""
    if not isinstance(event, ev.ToolReturned | ev.AgentFrozen | ev.AgentExited):
        return []
    return [file.path for file in event.files if file.ignored]


def _lines(files: tuple[FileChange, ...]) -> int:
    """About how many lines a diff of these changes has, with its headers and context."""
    return sum(file.added + file.removed + 8 for file in files)


def _is_part_of_a_step(event: ev.Event) -> bool:
    if isinstance(event, ev.Restored):
        return event.purpose in ("approval", "undo", "hand_in")
    return isinstance(event, ev.ToolReturned | ev.StepEnded)

"""The part of a run's state that remembers files which met the evidence while the worker went on."""

from msgspec import Struct

from .. import events as ev
from ..records import REVIEW
from .files import Checkpoint
from .summary import Summary


class MetStates(Struct):
    latest: Checkpoint | None = None  # the one that the run could end on
    step: int = 0  # idle steps are counted from this one
    seen: set[str] = set()
    refused: set[str] = set()  # these are not offered again
    was_refused_unclaimed: bool = False  # a review that no claim had asked for said no

    def apply(self, event: ev.Event, run: Summary, now: Checkpoint, *, unread: bool, claim_open: bool) -> None:
        if unread or isinstance(event, ev.Replanned):
            self.step = run.spent.steps
        match event:
            case ev.GoalMet():
                self.latest = now
                if now.tree not in self.seen:
                    self.seen.add(now.tree)
                    self.step = run.spent.steps
            case ev.Restored(purpose="rewind" | "bring_back"):
                self.latest = None
            case ev.Judged(met=False) if self._vetoes(event, run):
                self.refuse(event.tree)
                self.was_refused_unclaimed |= event.question == REVIEW and not claim_open
            case ev.Checked() if self._breaks_a_guard(event, run):
                self.refuse(event.tree)
            case ev.Restoring(purpose="go_on"):
                self.refuse(now.tree)

    def refuse(self, tree: str) -> None:
        """Rules out this state, and the latest one with it."""
        self.refused.add(tree)
        if self.latest:
            self.refused.add(self.latest.tree)
        self.latest = None

    def _breaks_a_guard(self, result: ev.Checked, run: Summary) -> bool:
        """Whether the latest state, which was remembered without asking the guards, turns out to fail one."""
        is_guard = any(item.id == result.evidence for item in run.goal.guards)
        return is_guard and result.state != "met" and self.latest is not None and self.latest.tree == result.tree

    def _vetoes(self, answer: ev.Judged, run: Summary) -> bool:
        """Whether this no is the review's, or is about required evidence on the latest state."""
        if answer.question == REVIEW:
            return True
        is_required = any(item.id == answer.question for item in run.goal.required)
        return is_required and self.latest is not None and self.latest.tree == answer.tree

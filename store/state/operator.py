"""The part of a run's state that follows the operator: what they are to be asked, and what they have said."""

from msgspec import Struct

from .. import events as ev
from ..records import Signoff
from ..text import shorten
from .summary import Summary


class OperatorState(Struct):
    notes: list[str] = []  # all their words, which every conversation is given
    escalation: ev.Escalated | None = None  # why the run is about to call for them
    answer: ev.Approved | ev.Denied | None = None  # not yet carried out
    signed: str | None = None  # the snapshot that they signed off
    signed_tests: frozenset[str] = frozenset()  # the tests that they agreed to see gone or skipped
    overruled: frozenset[str] = frozenset()  # the ids of the objections that they signed it off over

    def apply(self, event: ev.Event, run: Summary) -> None:
        if isinstance(event, ev.Approved | ev.Denied | ev.Resumed) and event.note:
            asked = f" (in answer to: {shorten(run.ending.message, 300)})" if run.ending else ""
            self.notes.append(event.note + asked)
        match event:
            case ev.Messaged():
                self.notes.append(event.text)
            case ev.Approved() if event.request.kind == "signoff":
                signoff = event.request.signoff or Signoff()
                tests = signoff.tests
                self.overruled = frozenset(signoff.objections)
                self.signed = run.tree
                self.signed_tests = frozenset(tests.gone + tests.skipped)
            case ev.Approved():
                self.answer = event
            case ev.Denied():
                self.answer = event if event.request.in_place else None
            case ev.CheckRewrote(reports=True) if self.signed == event.move.before:
                self.signed = event.move.after
            case ev.Replanned():
                self._void_for_replan()
            case ev.ToolCalled() | ev.ToolReturned() | ev.Restored(purpose="approval" | "undo"):
                self.answer = None
            case ev.Escalated() if self._takes_precedence(event):
                self.escalation = event
            case ev.Ended(status="stopped"):
                self._withdraw_approved_call()
            case ev.Ended():
                self.escalation = None

    def _takes_precedence(self, later: ev.Escalated) -> bool:
        """Whether it replaces the first escalation. A stuck rule always gives way, and a change in place never does."""
        if self.escalation is None or self.escalation.reason == "stuck":
            return True
        return later.request is not None and later.request.in_place

    def _void_for_replan(self) -> None:
        """A replan voids a sign-off and a held call. A question or a refused change still waits for its answer."""
        self.signed = None
        self.signed_tests = frozenset()
        if self.escalation and self.escalation.request and self.escalation.request.call:
            self.escalation = None
        self._withdraw_approved_call()

    def _withdraw_approved_call(self) -> None:
        if self.answer and self.answer.request.call:
            self.answer = None

"""One step: a reply of the worker, and what has become of its calls."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from .. import events as ev
from ..records import Call
from ..text import shorten
from .observation import Observation, is_waiting, normalise
from .summary import Summary


@dataclass
class Step:
    reply: ev.Replied
    seq: int
    seen: Observation
    queue: list[Call]  # the calls with no result yet
    running: bool = False  # the first of them has been logged as begun
    abandoned: str | None = None  # why the rest will not run
    errors: list[str] = field(default_factory=list[str])
    phase: Literal["open", "ended", "judged"] = "open"

    def apply(self, event: ev.Event, run: Summary) -> None:
        match event:
            case ev.ToolCalled():
                self.running = True
            case ev.Refused():
                self.abandoned = "this call or an earlier one in the same reply was refused"
            case ev.Denied():
                self.abandoned = "the operator denied this call or an earlier one in the same reply"
            case ev.Resumed() if run.pending:
                self.abandoned = "the operator did not approve it"
            case ev.Replanned():
                self.abandoned = "the goal was replanned"
            case ev.Checked(moved=True) | ev.Judged(moved=True) if event.version == run.version:
                self.seen.evidence_moved = True
            case ev.StepEnded():
                self.phase = "ended"
            case ev.VerdictGiven():
                self.phase = "judged"

    def answer(self, result: ev.ToolReturned) -> Call:
        """Takes the result of the first call in the queue."""
        call = self.queue.pop(0)
        self.running = False
        label = f"{call.tool} {shorten(call.subject, 60)}".strip()
        if not result.ok:
            self.errors.append(label)
        if result.unknown:
            self.abandoned = "an earlier call in this reply was interrupted"
        if is_waiting(call.tool, call.args.get("command")):
            self.seen.waited = True
        elif not result.unknown and not (call.tool == "finish" and result.ok):
            self._observe(call, label, result)
        return call

    def _observe(self, call: Call, label: str, result: ev.ToolReturned) -> None:
        output = normalise(result.text)
        self.seen.calls[hash((call.signature, output))] = label
        self.seen.lines.update(hash(line.strip()) for line in output.splitlines())
        self.seen.files += result.files
        self.seen.took_effect |= result.effect == "verified"
        if result.effect == "unchecked":  # a call with new arguments is progress, though its output is always "ok"
            self.seen.lines.add(hash(call.signature))

"""One step: a reply of the worker, what has become of its calls, and what they showed."""

import re
from typing import Literal

from msgspec import Struct

from .. import events as ev
from ..parsing.shell import Shell
from ..records import Call, FileChange
from ..text import shorten
from .summary import Summary

_NOISE = re.compile(
    r"""\b(\d+[hm]\ ?){0,2}\d+(\.\d+)?\ ?(ns|µs|us|ms|s|secs?|seconds?|mins?|minutes?)\b  # durations
      | (\b\d{4}-\d\d-\d\d[T\ ]|\b)\d{1,2}:\d\d:\d\d([.,]\d+)?                            # clock times
      | \b0x[0-9a-fA-F]{6,}\b                                                             # addresses
      | \btmp(\.\w{6,}|\w{6}|\w{8})\b | \bpytest-\d+\b | \boutput-\d+\.txt                # temporary names
    """,
    re.VERBOSE,
)


def normalise(output: str) -> str:
    """The output without what differs between two runs of the same thing. Other numbers count."""
    return _NOISE.sub("~", output)


def is_waiting(tool: str, command: object) -> bool:
    """Whether a call lets time pass: it is `wait`, or a command with a `sleep` anywhere in it."""
    if tool == "wait":
        return True
    if not isinstance(command, str) or "sleep" not in command:
        return False
    return any(part.name == "sleep" for part in Shell().commands(command))


class Observation(Struct):
    """What the stuck rules see of a step."""

    before: str  # the workspace's state
    after: str
    calls: dict[int, str] = {}  # a hash of call and result → the call in words
    lines: set[int] = set()  # a hash of each line of those results
    files: list[FileChange] = []  # what those calls changed
    waited: bool = False  # a call that waits, like a `finish`, is in neither `calls` nor `lines`
    took_effect: bool = False  # a declared tool verifiably changed something, perhaps outside the workspace
    silent: bool = False
    flaw: str = ""  # why the reply was dropped, if it was
    refuted: bool = False
    evidence_moved: bool = False
    check_missing: bool = False

    # Filled in from the steps before it.
    is_informative: bool = False  # it showed new output, new files or progress
    polling: bool = False  # it waited, or is the look that follows a wait

    @property
    def changed(self) -> bool:
        return self.before != self.after


class Step(Struct):
    reply: ev.Replied
    seq: int
    seen: Observation
    queue: list[Call]  # the calls with no result yet
    running: bool = False  # the first of them has been logged as begun
    abandoned: str | None = None  # why the rest will not run
    errors: list[str] = []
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

"""One step: a reply of the worker, and what has become of its calls."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Literal

from . import events as ev
from .records import Call
from .streaks import Observation, normalise
from .text import brief

_SLEEP = re.compile(r"\s*sleep\s")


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

    def answer(self, result: ev.ToolReturned, known_lines: set[int]) -> Call:
        """Takes the result of the first call in the queue, and notes what the stuck rules need to know of it."""
        call, self.running = self.queue.pop(0), False
        label = f"{call.tool} {brief(call.subject, 60)}"
        if not result.ok:
            self.errors.append(label)
        if result.unknown:
            self.abandoned = "an earlier call in this reply was interrupted"
        waiting = call.tool == "wait" or (call.tool == "shell" and _SLEEP.match(str(call.args.get("command"))))
        if not (waiting and result.seconds) and not (call.tool == "finish" and result.ok):
            output = normalise(result.text)
            lines = {hash(line.strip()) for line in output.splitlines()}
            self.seen.calls.append((label, hash((call.signature, output))))
            self.seen.new_lines |= not lines <= known_lines
            known_lines |= lines
        return call

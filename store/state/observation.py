"""What the stuck rules see of a step."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from ..parsing.shell import commands
from ..records import FileChange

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
    return isinstance(command, str) and "sleep" in command and any(part.name == "sleep" for part in commands(command))


@dataclass
class Observation:
    before: str  # the workspace's state
    after: str
    calls: dict[int, str] = field(default_factory=dict[int, str])  # a hash of call and result → the call in words
    lines: set[int] = field(default_factory=set[int])  # a hash of each line of those results
    files: list[FileChange] = field(default_factory=list[FileChange])  # what those calls changed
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

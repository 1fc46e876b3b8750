"""`shell` and `wait`."""

from __future__ import annotations

import time
from typing import Annotated

from msgspec import Meta

from ...store.goal.contract import Reach
from ...store.text import shorten
from ..runtime import Runtime
from ..sandbox.sandbox import NO_REACH, SHELL
from .base import Arguments, BuiltIn, Hold, Outcome, ToolError

Seconds = Annotated[float, Meta(gt=0, le=3600)]
LONGEST_WORD = 100_000  # bytes; the kernel refuses an argument not much longer
POLL_SECONDS = 1


class Shell(Arguments, frozen=True):
    """Run a shell command in the workspace, and get its output and exit code. `timeout` is in seconds.

    Each call is a new shell: cd, variables and background jobs do not outlast it.
    `network: true` gives it the network and lets it change dependencies, but ends the run until a person approves.
    """

    command: str
    timeout: Seconds = 120
    network: bool = False

    def __post_init__(self) -> None:
        if not self.command.strip():
            raise ValueError("`command` is empty")
        check_word(self.command, "`command`")


class Wait(Arguments, frozen=True):
    """Wait for `seconds`, or less if the shell command `until`, which is tried every second, exits 0."""

    seconds: Seconds
    until: str = ""

    def __post_init__(self) -> None:
        check_word(self.until, "`until`")


def check_word(word: str, what: str) -> None:
    """Raises ValueError for text that cannot be an argument of a program."""
    if "\0" in word:
        raise ValueError(f"{what} holds a NUL character")
    if len(word.encode()) > LONGEST_WORD:
        raise ValueError(f"{what} is longer than {LONGEST_WORD:,} bytes; put long text in a file")


def shell(runtime: Runtime, args: Shell) -> Outcome:
    dependencies = tuple(str(runtime.workspace.root / name) for name in runtime.workspace.layout.dependencies)
    reach = Reach(network=True, writes=dependencies) if args.network else NO_REACH
    return _run(runtime, args.command, args.timeout, reach)


def hold_for_network(_: Runtime, args: Shell) -> Hold | None:
    why = "A command asks for the network, which also lets it change dependencies."
    return Hold("approval", f"Run with network: {shorten(args.command)}", why, args.command) if args.network else None


def wait(runtime: Runtime, args: Wait) -> Outcome:
    seconds = min(args.seconds, max(runtime.seconds_left, 0))
    if not args.until.strip():
        runtime.interrupts.pause(seconds)
        return Outcome(True, f"Waited {round(seconds, 1):g} s.")
    if "shell" not in runtime.state.goal.allow.tools:
        raise ToolError("`until` runs a command, and this goal allows none. Wait for a number of seconds.")
    deadline = time.monotonic() + seconds
    while True:
        outcome = _run(runtime, args.until, max(deadline - time.monotonic(), POLL_SECONDS), NO_REACH)
        if outcome.ok or outcome.unguarded:
            return outcome
        if time.monotonic() >= deadline:
            return Outcome(False, f"Still not so after {round(seconds, 1):g} s. The last try:\n{outcome.text}")
        runtime.interrupts.pause(min(POLL_SECONDS, deadline - time.monotonic()))


def _run(runtime: Runtime, command: str, seconds: float, reach: Reach) -> Outcome:
    seconds = min(seconds, max(runtime.seconds_left, 1))
    finished = runtime.sandbox.run([*SHELL, command], seconds, reach=reach)
    ending = f"timed out after {round(seconds, 1):g} s" if finished.code is None else finished.ending
    text = f"{finished.output.rstrip()}\n[{ending}]".lstrip("\n")
    return Outcome(finished.code == 0, text, unguarded=finished.unguarded)


SHELL_TOOL, WAIT = BuiltIn("shell", Shell, shell, hold_for_network), BuiltIn("wait", Wait, wait)

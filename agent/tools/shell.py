"""`shell` and `wait`."""

from __future__ import annotations

import time
from typing import Annotated

from msgspec import Meta

from ...store.goal import Reach
from ...store.text import brief
from ..runtime import Runtime
from ..workspace.sandbox.commands import NO_REACH, SHELL
from .base import Arguments, BuiltIn, Hold, Outcome, ToolError

Duration = Annotated[float, Meta(gt=0, le=3600)]
LONGEST_COMMAND = 100_000  # bytes; the kernel refuses an argument not much longer
POLL_SECONDS = 1


class Shell(Arguments, frozen=True):
    """Run a shell command in the workspace. `timeout` is in seconds.

    `network: true` gives it the network and lets it change dependencies, but ends the run until a person approves.
    """

    command: str
    timeout: Duration = 120
    network: bool = False


class Wait(Arguments, frozen=True):
    """Wait for `seconds`, or less if the shell command `until`, which is tried every second, exits 0."""

    seconds: Duration
    until: str = ""


def shell(runtime: Runtime, args: Shell) -> Outcome:
    dependencies = tuple(str(runtime.workspace.root / name) for name in runtime.workspace.layout.dependencies)
    return _run(
        runtime, args.command, args.timeout, Reach(network=True, writes=dependencies) if args.network else NO_REACH
    )


def hold_for_network(_: Runtime, args: Shell) -> Hold | None:
    why = "A command asks for the network, which also lets it change dependencies."
    return Hold("approval", f"Run with network: {brief(args.command)}", why, args.command) if args.network else None


def wait(runtime: Runtime, args: Wait) -> Outcome:
    deadline = time.monotonic() + min(args.seconds, runtime.seconds_left)
    if not args.until:
        runtime.interrupts.pause(deadline - time.monotonic())
        return Outcome(True, f"Waited {args.seconds:g} s.")
    while True:
        outcome = _run(runtime, args.until, max(deadline - time.monotonic(), POLL_SECONDS), NO_REACH)
        if outcome.ok or outcome.trespass:
            return outcome
        if time.monotonic() >= deadline:
            return Outcome(False, f"Still not so after {args.seconds:g} s.\n{outcome.text}")
        runtime.interrupts.pause(min(POLL_SECONDS, deadline - time.monotonic()))


def _run(runtime: Runtime, command: str, seconds: float, reach: Reach) -> Outcome:
    if "\0" in command or len(command.encode()) > LONGEST_COMMAND:
        raise ToolError(f"A command holds no NUL and at most {LONGEST_COMMAND:,} bytes. Put long text in a file.")
    finished = runtime.sandbox.run([*SHELL, command], min(seconds, max(runtime.seconds_left, 1)), reach=reach)
    return Outcome(
        finished.code == 0, f"{finished.output.rstrip()}\n[{finished.ending}]".lstrip("\n"), trespass=finished.trespass
    )


SHELL_TOOL, WAIT = BuiltIn("shell", Shell, shell, hold_for_network), BuiltIn("wait", Wait, wait)

"""`wait`: lets time pass without spending steps."""

import time

from ..runtime import Runtime
from .base import Arguments, BuiltIn, Outcome, ToolError
from .shell import Seconds, check_word, run_command

POLL_SECONDS = 1


class Wait(Arguments, frozen=True):
    """Wait for `seconds`, or less if the shell command `until`, which is tried every second, exits 0."""

    seconds: Seconds
    until: str = ""

    def __post_init__(self) -> None:
        check_word(self.until, "`until`")


def wait(runtime: Runtime, args: Wait) -> Outcome:
    seconds = min(args.seconds, max(runtime.seconds_left, 0))
    if not args.until.strip():
        runtime.interrupts.pause(seconds)
        return Outcome(True, f"Waited {round(seconds, 1):g} s.")
    if "shell" not in runtime.state.goal.allow.tools:
        raise ToolError("`until` runs a command, and this goal allows none. Wait for a number of seconds.")
    deadline = time.monotonic() + seconds
    while True:
        outcome = run_command(runtime, args.until, max(deadline - time.monotonic(), POLL_SECONDS))
        if outcome.ok or runtime.workspace.unguarded:
            return outcome
        if time.monotonic() >= deadline:
            return Outcome(False, f"Still not so after {round(seconds, 1):g} s. The last try:\n{outcome.text}")
        runtime.interrupts.pause(min(POLL_SECONDS, deadline - time.monotonic()))


WAIT = BuiltIn("wait", Wait, wait)

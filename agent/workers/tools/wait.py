"""`wait`: lets time pass without spending steps."""

import time

from .base import Arguments, BuiltIn, ToolContext, ToolError, ToolResult
from .shell import Seconds, check_word, run_command

POLL_SECONDS = 1
LISTEN_SECONDS = 0.1


class Wait(Arguments, frozen=True):
    """Wait for `seconds`, or less if the shell command `until`, which is tried every second, exits 0."""

    seconds: Seconds
    until: str = ""

    def __post_init__(self) -> None:
        check_word(self.until, "`until`")


def wait(context: ToolContext, args: Wait) -> ToolResult:
    seconds = min(args.seconds, max(context.journal.seconds_left, 0))
    if not args.until.strip():
        return _pause(context, seconds) or ToolResult(True, f"Waited {round(seconds, 1):g} s.")
    if "shell" not in context.goal.allow.tools:
        raise ToolError("`until` runs a command, and this goal allows none. Wait for a number of seconds.")
    deadline = time.monotonic() + seconds
    while True:
        outcome = run_command(context, args.until, max(deadline - time.monotonic(), POLL_SECONDS))
        if outcome.ok:
            return outcome
        if time.monotonic() >= deadline:
            return ToolResult(False, f"Still not so after {round(seconds, 1):g} s. The last try:\n{outcome.text}")
        cut_short = _pause(context, min(POLL_SECONDS, deadline - time.monotonic()))
        if cut_short:
            return cut_short


def _pause(context: ToolContext, seconds: float) -> ToolResult | None:
    """Lets the time pass. If the operator says something first, it gives the outcome of the wait."""
    deadline = time.monotonic() + seconds
    while not context.state.unread:
        if (left := deadline - time.monotonic()) <= 0:
            return None
        context.sandbox.interrupts.pause(min(left, LISTEN_SECONDS))
        context.journal.catch_up()
    return ToolResult(True, "The wait was cut short, because the operator has something to tell you.")


WAIT = BuiltIn("wait", Wait, wait)

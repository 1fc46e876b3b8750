"""`shell`: runs a command in the sandbox."""

from typing import Annotated

from msgspec import Meta

from ....store.goal.contract import Permissions
from ....store.text import shorten, some, without_escapes
from ...sandbox.sandbox import NO_PERMISSIONS, SHELL
from .base import Arguments, BuiltIn, Hold, ToolContext, ToolResult

Seconds = Annotated[float, Meta(gt=0, le=3600)]
LONGEST_WORD = 100_000  # bytes; the kernel refuses an argument not much longer


class Shell(Arguments, frozen=True):
    """Run a shell command in the workspace, and get its output and exit code. `timeout` is in seconds.

    Each call is a new shell: cd, variables and background jobs do not outlast it.
    `network: true` gives it the network, but ends the run until a person approves.
    """

    command: str
    timeout: Seconds = 120
    network: bool = False

    def __post_init__(self) -> None:
        if not self.command.strip():
            raise ValueError("`command` is empty")
        check_word(self.command, "`command`")


def check_word(word: str, what: str) -> None:
    """Raises ValueError for text that cannot be an argument of a program."""
    if "\0" in word:
        raise ValueError(f"{what} holds a NUL character")
    if len(word.encode()) > LONGEST_WORD:
        raise ValueError(f"{what} is longer than {LONGEST_WORD:,} bytes; put long text in a file")


def shell(context: ToolContext, args: Shell) -> ToolResult:
    return run_command(context, args.command, args.timeout, Permissions(network=args.network))


def hold_for_network(_: ToolContext, args: Shell) -> Hold | None:
    why = "A command asks for the network."
    return Hold("approval", f"Run with network: {shorten(args.command)}", why, args.command) if args.network else None


def run_command(
    context: ToolContext, command: str, seconds: float, permissions: Permissions = NO_PERMISSIONS
) -> ToolResult:
    seconds = min(seconds, max(context.journal.seconds_left, 1))
    finished = context.sandbox.run(context.tree, [*SHELL, command], seconds, permissions=permissions)
    ending = f"timed out after {round(seconds, 1):g} s" if finished.code is None else finished.ending
    if finished.refused_hosts:
        ending += f"; the sandbox does not allow {some(finished.refused_hosts)}"
    text = f"{without_escapes(finished.output).rstrip()}\n[{ending}]".lstrip("\n")
    return ToolResult(finished.code == 0, text)


SHELL_TOOL = BuiltIn("shell", Shell, shell, hold_for_network)

"""`finish`: the worker claims that the goal is met. The loop then checks the evidence."""

from .base import Arguments, BuiltIn, ToolContext, ToolResult


class Finish(Arguments, frozen=True):
    """Claim that the goal is met, and say what you changed.

    The evidence is then checked, and you are told what is missing. Each claim spends an iteration.
    """

    summary: str


def finish(_context: ToolContext, _args: Finish) -> ToolResult:
    return ToolResult(True, "Your claim is noted. The evidence decides.")


FINISH = BuiltIn("finish", Finish, finish)

"""`finish`: the worker claims that the goal is met. The loop then checks the evidence."""

from ...runtime import Runtime
from .base import Arguments, BuiltIn, Outcome


class Finish(Arguments, frozen=True):
    """Claim that the goal is met, and say what you changed.

    The evidence is then checked, and you are told what is missing. Each claim spends an iteration.
    """

    summary: str


def finish(_runtime: Runtime, _args: Finish) -> Outcome:
    return Outcome(True, "Your claim is noted. The evidence decides.")


FINISH = BuiltIn("finish", Finish, finish)

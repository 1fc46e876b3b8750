"""`finish` and `escalate`: the two ways in which the worker hands the run back."""

from __future__ import annotations

from typing import Literal

from ...store.events import Escalated
from ..runtime import Runtime
from .base import Arguments, BuiltIn, Outcome


class Finish(Arguments, frozen=True):
    """Claim that the goal is met, and say what you changed.

    The evidence is then checked, and you are told what is missing. Each claim spends an iteration.
    """

    summary: str


class Escalate(Arguments, frozen=True):
    """End the run and hand it to a person.

    `question`: you need an answer. `impossible`: name what blocks the goal. `replan`: propose a change to the goal.
    Say what you tried.
    """

    kind: Literal["question", "impossible", "replan"]
    message: str

    def __post_init__(self) -> None:
        if not self.message.strip():
            raise ValueError("`message` is empty, and it is all that the person will have to go on")


def finish(_runtime: Runtime, _args: Finish) -> Outcome:
    return Outcome(True, "Your claim is noted. The evidence decides.")


def escalate(_runtime: Runtime, args: Escalate) -> Outcome:
    return Outcome(True, "The run was handed to a person.", escalation=Escalated(args.kind, args.message))


FINISH, ESCALATE = BuiltIn("finish", Finish, finish), BuiltIn("escalate", Escalate, escalate)

"""`escalate`: the worker ends the run and hands it to a person."""

from typing import Literal

from ...store.events import Escalated
from ..runtime import Runtime
from .base import Arguments, BuiltIn, Outcome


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


def escalate(_runtime: Runtime, args: Escalate) -> Outcome:
    return Outcome(True, "The run was handed to a person.", escalation=Escalated(args.kind, args.message))


ESCALATE = BuiltIn("escalate", Escalate, escalate)

"""`escalate`: the worker ends the run and hands it to a person."""

from typing import Annotated, Literal

from msgspec import Meta

from ....store.errors import UserError
from ....store.events import Escalated
from ....store.goal.contract import Goal
from ....store.goal.permissions import with_permissions
from ....store.records import Wanted
from .base import Arguments, BuiltIn, ToolContext, ToolError, ToolResult

Entries = Annotated[tuple[Annotated[str, Meta(min_length=1, max_length=200)], ...], Meta(max_length=20)]


class Escalate(Arguments, frozen=True):
    """End the run and hand it to a person.

    `question`: you need an answer. `impossible`: name what blocks the goal. `replan`: propose a change to the goal.
    Say what you tried. If you only lack a permission, name it, so that it can be granted at once: `unprotect` takes
    gitignore patterns of protected paths, and `hosts` takes `localhost:PORT`, a host's name or `packages`.
    """

    kind: Literal["question", "impossible", "replan"]
    message: str
    unprotect: Entries = ()
    hosts: Entries = ()

    def __post_init__(self) -> None:
        if not self.message.strip():
            raise ValueError("`message` is empty, and it is all that the person will have to go on")
        if not all(entry.isprintable() for entry in (*self.unprotect, *self.hosts)):
            raise ValueError("an entry of `unprotect` or `hosts` holds a line break or a control character")


def escalate(context: ToolContext, args: Escalate) -> ToolResult:
    escalation = Escalated(args.kind, args.message, wanted=_wanted(context.goal, args))
    return ToolResult(True, "The run was handed to a person.", escalation=escalation)


def _wanted(goal: Goal, args: Escalate) -> Wanted | None:
    """What the worker asks for and does not have yet. A slip is caught now, while the worker can mend it."""
    try:
        unprotect = [pattern for pattern in args.unprotect if with_permissions(goal, [pattern], []) != goal]
        hosts = [host for host in args.hosts if with_permissions(goal, [], [host]) != goal]
    except UserError as error:
        raise ToolError(f"Nothing was handed over. {error}") from error
    return Wanted(tuple(unprotect), tuple(hosts)) if unprotect or hosts else None


ESCALATE = BuiltIn("escalate", Escalate, escalate)

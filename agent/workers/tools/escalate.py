"""`escalate`: the worker ends the run and hands it to a person, or has it wait for another."""

from typing import Annotated, Literal

from msgspec import Meta

from ....store.errors import UserError
from ....store.events import Escalated
from ....store.goal.contract import Goal
from ....store.log.batches import other_jobs
from ....store.log.database import Log
from ....store.records import Wanted
from ...files.policy.permissions import with_permissions
from ...sandbox.network.hosts import with_packages
from .base import Arguments, BuiltIn, ToolContext, ToolError, ToolResult

Entries = Annotated[tuple[Annotated[str, Meta(min_length=1, max_length=200)], ...], Meta(max_length=20)]


class Escalate(Arguments, frozen=True):
    """End the run and hand it to a person.

    `question`: you need an answer. `impossible`: name what blocks the goal. `replan`: propose a change to the goal.
    Say what you tried. If you only lack a permission, name it, so that it can be granted at once: `unprotect` takes
    gitignore patterns of protected paths, and `hosts` takes `localhost:PORT`, a host's name or `packages`.
    `after`: you need the result of the other job whose id is `run`. Your changes are dropped, and you start from it.
    """

    kind: Literal["question", "impossible", "replan", "after"]
    message: str
    run: str = ""
    unprotect: Entries = ()
    hosts: Entries = ()

    def __post_init__(self) -> None:
        if not self.message.strip():
            raise ValueError("`message` is empty, and it is all that the person will have to go on")
        if not all(entry.isprintable() for entry in (*self.unprotect, *self.hosts)):
            raise ValueError("an entry of `unprotect` or `hosts` holds a line break or a control character")


def escalate(context: ToolContext, args: Escalate) -> ToolResult:
    if args.kind == "after":
        return _wait_for_run(context, args.run.strip(), args.message)
    escalation = Escalated(args.kind, args.message, wanted=_wanted(context.goal, args))
    return ToolResult(True, "The run was handed to a person.", escalation=escalation)


def _wait_for_run(context: ToolContext, name: str, message: str) -> ToolResult:
    journal = context.journal
    with journal.log.transaction():  # so that two runs cannot come to wait for each other
        if name not in [job.id for job in other_jobs(journal.log, context.state)]:
            raise ToolError("`run` must be the id of one of the other jobs in your first message.")
        if name in _built_on(journal.log, context.state.id):
            raise ToolError(f"Your files already hold the result of run {name}.")
        if context.state.id in _built_on(journal.log, name):
            raise ToolError(f"Run {name} builds on your result, so you cannot wait for it.")
        journal.append(Escalated("after", message, after=name))
    return ToolResult(True, f"The run will start afresh from the result of run {name}.")


def _built_on(log: Log, name: str) -> set[str]:
    """The runs that this one is after, however remotely."""
    found: set[str] = set()
    names = [name]
    while names:
        run = log.summary(names.pop())
        if run:
            names += set(run.after) - found
            found.update(run.after)
    return found


def _wanted(goal: Goal, args: Escalate) -> Wanted | None:
    """What the worker asks for and does not have yet. A slip is caught now, while the worker can mend it."""
    try:
        unprotect = [pattern for pattern in args.unprotect if with_permissions(goal, [pattern], []) != goal]
        hosts = [host for host in with_packages(args.hosts) if with_permissions(goal, [], [host]) != goal]
    except UserError as error:
        raise ToolError(f"Nothing was handed over. {error}") from error
    return Wanted(tuple(unprotect), tuple(hosts)) if unprotect or hosts else None


ESCALATE = BuiltIn("escalate", Escalate, escalate)

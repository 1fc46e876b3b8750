"""The interface of a tool, and the parts that the built-in tools share."""

from collections.abc import Callable, Generator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Generic, Literal, Protocol, TypeVar

import msgspec

from ....store.events import Escalated
from ....store.goal.contract import Goal
from ....store.log.journal import Journal
from ....store.records import Effect, Json
from ....store.state.run import RunState
from ....store.text import shorten
from ...files.tree import Tree
from ...interrupts import TimedOut
from ...sandbox.sandbox import Sandbox


@dataclass(frozen=True)
class ToolContext:
    """What a tool works on."""

    journal: Journal
    tree: Tree
    sandbox: Sandbox

    @property
    def state(self) -> RunState:
        return self.journal.state

    @property
    def goal(self) -> Goal:
        return self.journal.state.goal


class ToolError(Exception):
    """Becomes an error result, which tells the worker what to do differently."""


@dataclass(frozen=True)
class ToolResult:
    ok: bool
    text: str
    effect: Effect | None = None
    unknown: bool = False  # the call was cut off, so what it did is not known
    refusal: str | None = None  # why the call was refused, where no approval could allow it
    escalation: Escalated | None = None


@dataclass(frozen=True)
class Hold:
    """A call that is held back until a person approves it."""

    kind: Literal["approval", "refusal"]
    summary: str
    why: str
    detail: str = ""


class Tool(Protocol):
    @property
    def definition(self) -> Json:
        """The name, description and schema that the model is sent."""
        ...

    def gate(self, context: ToolContext, args: Json, *, approved: bool) -> Hold | ToolResult | None:
        """Decides whether the call runs: None if it does, a Hold to ask first, or the ToolResult in its place."""
        ...

    def run(self, context: ToolContext, args: Json) -> ToolResult: ...


class Arguments(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A built-in tool's arguments. The docstring of a subclass is the description that the worker reads."""


A = TypeVar("A", bound=Arguments)


@dataclass(frozen=True)
class BuiltIn(Generic[A]):
    name: str
    arguments: type[A]
    action: Callable[[ToolContext, A], ToolResult]
    hold: Callable[[ToolContext, A], Hold | None] | None = None

    @property
    def definition(self) -> Json:
        _, components = msgspec.json.schema_components([self.arguments])
        schema = components[self.arguments.__name__]
        del schema["title"]
        return {"name": self.name, "description": " ".join(schema.pop("description").split()), "input_schema": schema}

    def gate(self, context: ToolContext, args: Json, *, approved: bool) -> Hold | None:
        parsed = self._parse(args)
        return self.hold(context, parsed) if self.hold and not approved else None

    def run(self, context: ToolContext, args: Json) -> ToolResult:
        return self.action(context, self._parse(args))

    def _parse(self, args: Json) -> A:
        """Checks the arguments. Null counts as left out and "5" as 5, since models send both."""
        given = {name: value for name, value in args.items() if value is not None}
        try:
            return msgspec.convert(given, self.arguments, strict=False)
        except msgspec.ValidationError as error:
            fields = msgspec.structs.fields(self.arguments)
            names = [field.name if field.required else f"{field.name}?" for field in fields]
            raise bad_arguments(self.name, str(error), names) from error


def bad_arguments(tool: str, fault: str, names: list[str]) -> ToolError:
    return ToolError(
        f"Bad arguments for `{tool}`: {shorten(fault, 300)}. It takes: {', '.join(names) or 'no arguments'}."
    )


@contextmanager
def time_limit(context: ToolContext, seconds: float, doing: str) -> Generator[None]:
    """Ends work in the runner's own process after `seconds`, on a stop, or at the `minutes` cap."""
    seconds = min(seconds, max(context.journal.seconds_left, 1))
    try:
        with context.sandbox.interrupts.allowed(seconds):
            yield
    except TimedOut:
        raise ToolError(f"{doing} timed out after {seconds:.0f} s.") from None

"""What the runner needs of a model. Budget, policy, evidence and stop all stay outside it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from msgspec.structs import replace

from ...store.prices import Usage
from ...store.records import Json


@dataclass(frozen=True)
class Prompt:
    """A request, with its messages and tools in the form of the Messages API."""

    model: str
    system: str
    messages: Sequence[Json]
    max_tokens: int
    tools: Sequence[Json] = ()
    effort: str | None = None  # None leaves it to the model
    question: str | None = None  # set for the evaluator and the reviewer
    answer_schema: Json | None = None


@dataclass(frozen=True)
class Reported:
    """The tokens that a server says a request used. None stands for a count that it did not give."""

    prompt: Usage | None = None  # by the rate at which they are billed
    output: int | None = None

    @classmethod
    def in_full(cls, usage: Usage) -> Reported:
        return cls(replace(usage, output=0), usage.output)


@dataclass(frozen=True)
class Reply:
    content: list[Json]
    stop_reason: str
    usage: Reported
    stop_detail: str = ""  # such as the category of a refusal

    @property
    def stopped_with(self) -> str:
        return f"`{self.stop_reason}` ({self.stop_detail})" if self.stop_detail else f"`{self.stop_reason}`"


@dataclass
class ModelError(Exception):
    """An attempt gave no reply that can be used.

    A `transient` failure is tried again after a pause, and `no_answer` once at once. `too_long` needs a fresh
    conversation, and `fatal` a person.
    """

    message: str
    kind: Literal["transient", "no_answer", "too_long", "fatal"]
    billed: Reported | None = None  # None if the request was not sent, or was turned away before it began
    retry_after: float | None = None
    of_account: bool = False  # the key or its credit is at fault, so every run that uses it would fail
    rejection: str | None = None  # the body of a 400 that another request might avoid


class Model(Protocol):
    def reply(self, prompt: Prompt) -> Reply:
        """Makes one attempt, and raises ModelError if it gives no whole reply."""
        ...

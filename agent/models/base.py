"""What the runner needs of a model. Budget, policy, evidence and stop all stay outside it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from ...store.prices import Usage
from ...store.records import Json


@dataclass(frozen=True)
class Prompt:
    model: str
    system: str
    messages: Sequence[Json]
    max_tokens: int
    tools: Sequence[Json] = ()
    question: str | None = None  # set for the evaluator
    answer_schema: Json | None = None


@dataclass(frozen=True)
class Reply:
    content: list[Json]
    stop_reason: str
    usage: Usage | None  # None if the server reported none
    detail: str = ""


@dataclass
class ModelError(Exception):
    message: str
    kind: Literal["transient", "too_long", "fatal"]
    billed: bool = False  # the model may have begun to answer
    retry_after: float | None = None


class Model(Protocol):
    def reply(self, prompt: Prompt) -> Reply:
        """Makes one attempt, and raises ModelError if it gives no whole reply."""
        ...

"""Models that follow a script, for demos. The tools, the checks and the log around them are real."""

from __future__ import annotations

import json
import time

import msgspec
from msgspec import Struct

from ...store.prices import Usage
from ...store.records import REVIEW, Json
from ...store.state.run import RunState
from .base import Prompt, Reply, Reported


class Turn(Struct, frozen=True, omit_defaults=True):
    """A reply of the worker or the reviewer. Each call is a table with `tool` and that tool's arguments."""

    text: str = ""
    calls: tuple[Json, ...] = ()
    if_failed: Turn | None = None  # played instead when the call before this turn failed or was denied


class Judgement(Struct, frozen=True):
    """The answer to one question after one step. To any other, the evaluator and the reviewer say yes."""

    step: int
    question: str
    met: bool
    explanation: str


class Script(Struct, frozen=True):
    """The worker's turn for each step, of which the last repeats, and the evaluator's answers."""

    turns: tuple[Turn, ...]
    judgements: tuple[Judgement, ...] = ()
    reviews: tuple[Turn, ...] = ()  # the reviewer's turns, through all of a run's reviews
    pause: float = 0  # seconds for each reply, so that a person can follow


class Scripted:
    """Plays every model from a script. It finds its place from the run's state, so a resumed demo goes on."""

    def __init__(self, state: RunState) -> None:
        self._state = state
        self._script = msgspec.convert(state.script, Script)

    def reply(self, prompt: Prompt) -> Reply:
        time.sleep(self._script.pause)
        content = self._content(prompt.question)
        stop_reason = "tool_use" if content[-1]["type"] == "tool_use" else "end_turn"
        return Reply(content, stop_reason, Reported.in_full(self._usage(prompt, content)))

    def _content(self, question: str | None) -> list[Json]:
        if question is None:
            return _blocks(self._workers_turn(), f"call_{self._state.spent.steps}")
        if question == REVIEW:
            return _blocks(self._reviewers_turn(), f"review_{self._state.reviews.replies}")
        return [{"type": "text", "text": json.dumps(self._answer(question))}]

    def _workers_turn(self) -> Turn:
        turns = self._script.turns
        recent = self._state.worker.recent
        turn = turns[min(self._state.spent.steps, len(turns) - 1)]
        if turn.if_failed and recent and not recent[-1].ok:
            return turn.if_failed
        return turn

    def _reviewers_turn(self) -> Turn:
        position = self._state.reviews.replies
        if position < len(self._script.reviews):
            return self._script.reviews[position]
        return Turn(calls=({"tool": "verdict", **self._answer(REVIEW)},))

    def _answer(self, question: str) -> Json:
        step = self._state.spent.steps
        default = Judgement(step, question, True, "The scripted model has no objection.")
        found = next((j for j in self._script.judgements if (j.step, j.question) == (step, question)), default)
        return {"met": found.met, "confidence": 0.9, "explanation": found.explanation}

    def _usage(self, prompt: Prompt, content: list[Json]) -> Usage:
        """About a token for every three bytes, with the conversation so far read from the cache."""
        sent = len(json.dumps([prompt.system, prompt.tools, prompt.messages])) // 3
        output = min(len(json.dumps(content)) // 3, prompt.max_tokens)
        review = self._state.reviews.open
        conversation = review.conversation if review else self._state.conversation
        if not prompt.tools or not conversation:
            return Usage(input=sent, output=output)
        cached = min(conversation.known_tokens, sent)
        return Usage(output=output, cache_write=sent - cached, cache_read=cached)


def _blocks(turn: Turn, id_prefix: str) -> list[Json]:
    content: list[Json] = []
    if turn.text or not turn.calls:
        content.append({"type": "text", "text": turn.text})
    for position, call in enumerate(turn.calls):
        arguments = {name: value for name, value in call.items() if name != "tool"}
        content.append({"type": "tool_use", "id": f"{id_prefix}_{position}", "name": call["tool"], "input": arguments})
    return content

"""A conversation with a model, rebuilt from events. It only grows: the API refuses a history that was edited."""

from msgspec import Struct, json

from .. import events as ev
from ..goal.contract import Goal
from ..records import Json


class Conversation(Struct):
    opening: ev.ConversationOpened
    goal: Goal  # as the system prompt states it
    messages: list[Json] = []
    replies: int = 0
    too_long: bool = False
    opening_bytes: int = 0  # of the system prompt and the tools
    known_tokens: int = 0  # in the part of the history that the server has counted
    _uncounted_bytes: int = 0  # in the rest
    _sent_messages: int = 0

    def __post_init__(self) -> None:
        self.opening_bytes = _size(self.opening)
        self._uncounted_bytes = self.opening_bytes

    @property
    def prompt_size(self) -> int:
        """An upper bound on the next prompt's tokens, since no token is shorter than a byte."""
        return self.known_tokens + self._uncounted_bytes

    def apply(self, event: ev.Event) -> None:
        """Follows the worker's events. A review calls the same methods for its own."""
        match event:
            case ev.Told():
                self.add_text(event.text)
            case ev.ToolReturned():
                self.add_result(event.call_id, event.text, ok=event.ok)
            case ev.Reserved(role="worker"):
                self.mark_sent()
            case ev.Replied():
                self.add_reply(event)
            case ev.ModelFailed(role="worker", too_long=True):
                self.too_long = True

    def add_text(self, text: str) -> None:
        self._add_user_block({"type": "text", "text": text})

    def add_result(self, call_id: str, text: str, *, ok: bool) -> None:
        result = {"type": "tool_result", "tool_use_id": call_id, "content": text}
        self._add_user_block(result if ok else result | {"is_error": True})

    def mark_sent(self) -> None:
        """No later block may join a message that a request has held."""
        self._sent_messages = len(self.messages)

    def _add_user_block(self, block: Json) -> None:
        if len(self.messages) == self._sent_messages or self.messages[-1]["role"] != "user":
            self.messages.append({"role": "user", "content": []})
        self.messages[-1]["content"].append(block)
        self._uncounted_bytes += _size(block)

    def add_reply(self, reply: ev.Replied) -> None:
        """Adds the reply. Where the server counted tokens, its count replaces the bound from bytes."""
        self.replies += 1
        self.too_long = reply.stop_reason == "model_context_window_exceeded"
        usage = reply.cost.usage
        if usage.prompt:
            self.known_tokens = usage.prompt
            self._uncounted_bytes = 0
        if reply.usable:
            self.messages.append({"role": "assistant", "content": list(reply.content)})
            self.known_tokens += usage.output
            if not usage.output:
                self._uncounted_bytes += _size(reply.content)


def _size(value: object) -> int:
    return len(json.encode(value))

"""The worker's conversation, rebuilt from events. It only grows: the API refuses a history that was edited."""

from __future__ import annotations

from dataclasses import dataclass, field

import msgspec

from .. import events as ev
from ..goal.contract import Goal
from ..records import Json


@dataclass
class Conversation:
    opening: ev.ConversationOpened
    goal: Goal  # as the system prompt states it
    messages: list[Json] = field(default_factory=list[Json])
    replies: int = 0
    known_tokens: int = 0  # the last reported prompt and reply
    new_bytes: int = 0  # added since that report
    too_long: bool = False
    _sent: int = 0

    def __post_init__(self) -> None:
        self.new_bytes = len(msgspec.json.encode(self.opening))

    def apply(self, event: ev.Event) -> None:
        match event:
            case ev.Told():
                self._say({"type": "text", "text": event.text})
            case ev.ToolReturned():
                result = {"type": "tool_result", "tool_use_id": event.call_id, "content": event.text}
                self._say(result if event.ok else result | {"is_error": True})
            case ev.Reserved(role="worker"):
                self._sent = len(self.messages)
            case ev.Replied(cost=cost):
                self.replies += 1
                self.too_long = event.stop_reason == "model_context_window_exceeded"
                if event.usable:
                    self.messages.append({"role": "assistant", "content": list(event.content)})
                if not cost.estimated:
                    self.known_tokens, self.new_bytes = cost.usage.total if event.usable else cost.usage.prompt, 0
                else:
                    self.new_bytes += len(msgspec.json.encode(event.content))
            case ev.ModelFailed(role="worker", too_long=True):
                self.too_long = True

    def _say(self, block: Json) -> None:
        if len(self.messages) == self._sent or self.messages[-1]["role"] != "user":
            self.messages.append({"role": "user", "content": []})
        self.messages[-1]["content"].append(block)
        self.new_bytes += len(msgspec.json.encode(block))

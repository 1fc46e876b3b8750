"""An agent's request to Anthropic's Messages API."""

import re
from collections.abc import Iterator
from decimal import Decimal
from functools import cached_property
from typing import Any

from .....store.providers import ANTHROPIC
from .....store.records import Json
from ....models import messages
from .request import LEFT_OUT, AgentRequest, CallResult, Part, Place, text_key

LEAST_THINKING_BUDGET = 1024

_CLIENT_SIDE_TOOL = re.compile(r"custom|(bash|text_editor|memory)_\d+")
_PRICED_BLOCKS = {
    *("text", "image", "thinking", "redacted_thinking", "search_result", "document"),
    *("tool_use", "tool_result", "tool_reference", "tool_addition", "tool_removal"),
}
_PRICED_SOURCE = {"image": "base64", "document": "text"}
_PRICED_VALUES = {
    "speed": ("standard", "fast"),
    "inference_geo": ("global", "us"),
    "service_tier": ("auto", "standard_only"),
}


class MessagesRequest(AgentRequest):
    provider = ANTHROPIC
    path = messages.PATH
    read_reply = staticmethod(messages.read_reply)
    limit_field = "max_tokens"
    priced_fields = frozenset(
        {"model", "max_tokens", "stream", "system", "messages", "tools", "tool_choice", "metadata", "diagnostics"}
        | {"thinking", "output_config", "output_format", "stop_sequences", "temperature", "top_p", "top_k"}
        | {"cache_control", "context_management", *_PRICED_VALUES}
    )

    def __init__(self, body: Json) -> None:
        super().__init__(body)
        self._messages: list[Json] = body["messages"]
        self._tools: list[Json] = body.get("tools") or []
        for message in self._messages:
            if message["role"] == "user":
                message["content"] = _as_blocks(message["content"])  # so that messages can be added to it
        for content in (body.get("system"), *(message["content"] for message in self._messages)):
            _leave_out_files(content)

    @property
    def surcharge(self) -> Decimal:
        return messages.surcharge_of(self.body)

    @property
    def effort(self) -> str | None:
        options: Json = self.body.get("output_config") or {}
        return options.get("effort")

    @cached_property
    def caches_for_long(self) -> bool:
        marks = [holder.get("cache_control") for holder in (self.body, *self._tools, *self._blocks)]
        return any(mark.get("ttl") not in (None, "5m") for mark in marks if mark)

    @property
    def offers_tools(self) -> bool:
        return bool(self._tools)

    @cached_property
    def results(self) -> dict[str, CallResult]:
        return {
            block["tool_use_id"]: CallResult(not block.get("is_error"), _as_text(block.get("content")))
            for block in self._blocks
            if block["type"] == "tool_result"
        }

    def as_events(self, whole: Json) -> Iterator[Json]:
        yield {"type": "message_start", "message": whole | {"content": []}}
        for index, block in enumerate(whole["content"]):
            yield {"type": "content_block_start", "index": index, "content_block": block}
        yield {"type": "message_delta", "delta": whole, "usage": whole.get("usage")}

    def _unpriced_parts(self) -> Iterator[str]:
        body = self.body
        tools = list(self._tools)
        for name, values in _PRICED_VALUES.items():
            if body.get(name) not in (None, *values):
                yield f"`{name}` set to `{body[name]}`"
        management: Json = body.get("context_management") or {}
        edits = [edit["type"] for edit in management.get("edits") or ()]
        yield from (f"the context edit `{kind}`" for kind in edits if not kind.startswith("clear_"))
        for block in self._blocks:
            if block["type"] not in _PRICED_BLOCKS:
                yield f"a `{block['type']}` block"
            elif block["type"] == "tool_addition" and "definition" in block["tool"]:
                tools.append(block["tool"]["definition"])
        kinds = [tool.get("type") or "custom" for tool in tools]
        yield from (f"the server-side tool `{kind}`" for kind in kinds if not _CLIENT_SIDE_TOOL.fullmatch(kind))

    def _parts(self) -> Iterator[Part]:
        options = self._options("system", "tools", "messages")
        yield Part([_plain(self.body.get("system")), [_unmarked(tool) for tool in self._tools], options])
        for message in self._messages:
            images = [_unmarked(block) for block in _nested(message["content"]) if block["type"] == "image"]
            yield Part(message | {"content": _plain(message["content"])}, images)

    def _places(self) -> list[Place]:
        places: list[Place] = []
        replies = 0
        for message in self._messages:
            if message["role"] == "assistant":
                replies += 1
            if message["role"] != "user":
                continue
            for position, block in enumerate(message["content"]):
                key = block.get("tool_use_id") or text_key(replies, block.get("text"))
                places.append(Place(str(key), message["content"], position))
        return places

    def _as_message(self, text: str) -> Json:
        return {"type": "text", "text": text}

    def _limited(self, limit: int) -> Json:
        """Also lowers an older model's budget for thinking, which must be below the limit."""
        body = self.body | {"max_tokens": limit}
        thinking: Json = self.body.get("thinking") or {}
        if thinking.get("budget_tokens", -1) < limit:
            return body
        if limit > LEAST_THINKING_BUDGET:
            return body | {"thinking": thinking | {"budget_tokens": max(limit // 2, LEAST_THINKING_BUDGET)}}
        return {name: value for name, value in body.items() if name not in ("thinking", "context_management")}

    @cached_property
    def _blocks(self) -> list[Json]:
        contents = (self.body.get("system"), *(message["content"] for message in self._messages))
        return [block for content in contents for block in _nested(content)]


def _as_blocks(content: Any) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content or ())


def _nested(content: Any) -> Iterator[Json]:
    """Each block, and those inside a tool's result."""
    for block in _as_blocks(content):
        yield block
        if inner := block.get("content"):
            yield from _nested(inner)


def _leave_out_files(content: Any) -> None:
    """Puts a sentence in place of each PDF and each file that the server would fetch. Their bytes bound nothing."""
    for block in _nested(content):
        if block["type"] in _PRICED_SOURCE and block["source"]["type"] != _PRICED_SOURCE[block["type"]]:
            block.clear()
            block.update(type="text", text=LEFT_OUT)


def _as_text(content: Any) -> str:
    return "\n".join(block.get("text") or f"[{block['type']}]" for block in _as_blocks(content))


def _plain(content: Any) -> list[Json]:
    """The blocks without their images' data, and without the cache marks, which move on with each request."""
    blocks: list[Json] = []
    for block in _as_blocks(content):
        if block["type"] == "image":
            blocks.append({"type": "image"})
        else:
            blocks.append(_unmarked(block) | {"content": _plain(block.get("content"))})
    return blocks


def _unmarked(holder: Json) -> Json:
    return {name: value for name, value in holder.items() if name != "cache_control"}

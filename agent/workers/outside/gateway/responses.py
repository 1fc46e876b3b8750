"""An agent's request to OpenAI's Responses API."""

from collections.abc import Iterator
from decimal import Decimal
from functools import cached_property
from typing import Any, cast

from .....store.providers import OPENAI
from .....store.records import Json
from ....models import responses
from .request import LEFT_OUT, AgentRequest, CallResult, Part, Place, text_key

_CLIENT_SIDE_TOOLS = ("function", "custom", "namespace", "local_shell", "apply_patch")
_PRICED_CONTENT = ("input_text", "output_text", "refusal", "reasoning_text", "text", "input_image")
_PRICED_TIERS = (None, "auto", "default", "flex")


class ResponsesRequest(AgentRequest):
    """What draws on the server's own store, such as `previous_response_id`, is unpriced: its size is unknown."""

    provider = OPENAI
    path = responses.PATH
    read_reply = staticmethod(responses.read_reply)
    limit_field = "max_output_tokens"
    priced_fields = frozenset(
        {"model", "max_output_tokens", "stream", "stream_options", "instructions", "input", "include", "store"}
        | {"tools", "tool_choice", "parallel_tool_calls", "reasoning", "text", "temperature", "top_p", "truncation"}
        | {"metadata", "client_metadata", "user", "safety_identifier", "service_tier"}
        | {"prompt_cache_key", "prompt_cache_options", "prompt_cache_retention"}
    )

    def __init__(self, body: Json) -> None:
        super().__init__(body)
        given = body["input"]
        self._items: list[Json] = [self._as_message(given)] if isinstance(given, str) else list(given)
        body["input"] = self._items
        for item in self._items:
            _leave_out_files(item)

    @property
    def surcharge(self) -> Decimal:
        return self.provider.surcharge

    @property
    def effort(self) -> str | None:
        reasoning: Json = self.body.get("reasoning") or {}
        return reasoning.get("effort")

    @cached_property
    def caches_for_long(self) -> bool:
        options: Json = self.body.get("prompt_cache_options") or {}
        return options.get("ttl") not in (None, "30m")

    @property
    def offers_tools(self) -> bool:
        return any(holder.get("tools") for holder in (self.body, *self._items))

    @cached_property
    def results(self) -> dict[str, CallResult]:
        return {
            item["call_id"]: CallResult(True, _as_text(item.get("output"))) for item in self._items if _is_result(item)
        }

    def as_events(self, whole: Json) -> Iterator[Json]:
        yield {"type": f"response.{whole.get('status', 'completed')}", "response": whole}

    def _unpriced_parts(self) -> Iterator[str]:
        reasoning: Json = self.body.get("reasoning") or {}
        tier = self.body.get("service_tier")
        mode = reasoning.get("mode")
        if tier not in _PRICED_TIERS:
            yield f"`service_tier` set to `{tier}`"
        if mode not in (None, "standard"):
            yield f"`reasoning.mode` set to `{mode}`"
        tools = [tool for holder in (self.body, *self._items) for tool in _tools(holder)]
        yield from (f"the server-side tool `{tool['type']}`" for tool in tools if not _runs_in_client(tool))
        for item in self._items:
            if _is_reference(item):
                yield "a reference to a stored item"
            yield from (f"`{part['type']}` content" for part in _content(item) if part["type"] not in _PRICED_CONTENT)

    def _parts(self) -> Iterator[Part]:
        yield Part(self._options("input"))
        for item in self._items:
            content = _content(item)
            rest = [part for part in content if part["type"] != "input_image"]
            images = [part for part in content if part["type"] == "input_image"]
            yield Part(item | {"content": rest, "output": None} if images else item, images)

    def _places(self) -> list[Place]:
        places: list[Place] = []
        replies = 0
        for position, item in enumerate(self._items):
            if _is_result(item):
                places.append(Place(str(item["call_id"]), self._items, position))
            elif item.get("role") == "user":
                places.append(Place(text_key(replies, item["content"]), self._items, position))
            elif item.get("role") == "assistant" or "call_id" in item:
                replies += 1
        return places

    def _as_message(self, text: str) -> Json:
        return {"type": "message", "role": "user", "content": [{"type": "input_text", "text": text}]}

    def _limited(self, limit: int) -> Json:
        """Also pins the tier. Left to `auto` it is the account's own setting, which may cost twice as much."""
        tier = "flex" if self.body.get("service_tier") == "flex" else "default"
        return self.body | {"max_output_tokens": limit, "service_tier": tier}


def _is_result(item: Json) -> bool:
    return item.get("type", "").endswith("_output") and "call_id" in item


def _is_reference(item: Json) -> bool:
    """Whether the server would have to look its content up."""
    kind = item.get("type") or ("message" if "role" in item else "item_reference")
    return kind == "item_reference" or (kind == "reasoning" and not (item.get("encrypted_content") or _content(item)))


def _content(item: Json) -> list[Json]:
    """The typed parts of a message or of a tool's result."""
    lists = [cast(list[Json], item[name]) for name in ("content", "output") if isinstance(item.get(name), list)]
    return [part for parts in lists for part in parts if "type" in part]


def _leave_out_files(item: Json) -> None:
    """Puts a sentence in place of each file, and each image that the server would fetch. Their bytes bound nothing."""
    for part in _content(item):
        is_fetched = part["type"] == "input_image" and not str(part.get("image_url")).startswith("data:")
        if is_fetched or part["type"] == "input_file":
            part.clear()
            part.update(type="input_text", text=LEFT_OUT)


def _tools(holder: Json) -> Iterator[Json]:
    """The tools of a request, of an item or of a namespace. Newer Codex models list theirs in an item."""
    for tool in holder.get("tools") or ():
        yield tool
        yield from _tools(tool)


def _runs_in_client(tool: Json) -> bool:
    environment: Json = tool.get("environment") or {}
    by_kind = {"tool_search": tool.get("execution") == "client", "shell": environment.get("type") == "local"}
    return by_kind.get(tool["type"], tool["type"] in _CLIENT_SIDE_TOOLS)


def _as_text(output: Any) -> str:
    if isinstance(output, list):
        return "\n".join(part.get("text") or part.get("stdout") or "" for part in cast(list[Json], output))
    return str(output or "")

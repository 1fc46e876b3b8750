"""The Responses API on the wire. Its replies are read into the Messages API's blocks, which is how the log has them."""

import json
from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import cast

import msgspec

from ...store.prices import Usage
from ...store.providers import OPENAI, Provider
from ...store.records import Json
from .base import ModelError, Prompt, Reply, Reported
from .messages import read_count
from .transport import HttpClient, broken_reply, idle_limit, read_events, stream_error

PATH = "/responses"  # the base URL has the /v1
FAST_TIER_SURCHARGE = Decimal("2.5")  # the dearest model's; most pay twice the standard price

_ENDINGS = ("response.completed", "response.incomplete", "response.done")
# The reasons for an incomplete reply that another try would meet again, as the Messages API would give them.
_STOP_REASONS = {"max_output_tokens": "max_tokens", "max_tokens": "max_tokens", "content_filter": "content_filter"}


class ResponsesClient:
    def __init__(self, provider: Provider) -> None:
        self._client = HttpClient(provider)

    def reply(self, prompt: Prompt) -> Reply:
        body = msgspec.json.encode(request_body(prompt))
        idle_seconds = idle_limit(prompt.max_tokens)
        with self._client.post(PATH, body, idle_seconds) as response:
            return read_reply(read_events(response.iter_bytes(), idle_seconds))


def request_body(prompt: Prompt) -> Json:
    items = [item for message in prompt.messages for item in _items(message)]
    body: Json = {"model": prompt.model, "instructions": prompt.system, "input": items}
    body |= {"max_output_tokens": prompt.max_tokens, "service_tier": "default", "store": False, "stream": True}
    if prompt.tools:
        body["tools"] = [_function(tool) for tool in prompt.tools]
    if prompt.effort:
        body["reasoning"] = {"effort": prompt.effort}
    if schema := prompt.answer_schema:
        body["text"] = {"format": {"type": "json_schema", "name": "answer", "schema": schema, "strict": True}}
    return body


def _function(tool: Json) -> Json:
    """It is not `strict`, which allows neither an optional argument nor a map."""
    named = {"type": "function", "name": tool["name"], "description": tool["description"]}
    return named | {"parameters": tool["input_schema"], "strict": False}


def _items(message: Json) -> Iterator[Json]:
    """A message of the Messages API as items. Its thinking is only a summary, so that is left out."""
    if isinstance(message["content"], str):
        yield message
        return
    for block in message["content"]:
        match block["type"]:
            case "text":
                yield {"role": message["role"], "content": block["text"]}
            case "tool_use":
                arguments = json.dumps(block["input"], ensure_ascii=False)
                yield {"type": "function_call", "call_id": block["id"], "name": block["name"], "arguments": arguments}
            case "tool_result":
                yield {"type": "function_call_output", "call_id": block["tool_use_id"], "output": block["content"]}


def read_reply(events: Iterable[Json]) -> Reply:
    """The whole reply. Whatever goes wrong in the stream is a ModelError that says what may have been billed."""
    items: list[Json] = []
    billed: Reported | None = None
    try:
        for event in events:
            kind = event.get("type", "error")
            if kind in _ENDINGS:
                return _reply(event["response"], items or event["response"].get("output") or [])
            if kind in ("error", "response.failed"):
                failed: Json = event.get("response") or event
                counted = _usage(failed)
                raise stream_error(failed, counted if counted.prompt else billed)
            if kind.startswith("response.output"):
                billed = Reported()
            if kind == "response.output_item.done":
                items.append(event["item"])
    except ModelError:
        raise
    except Exception as error:
        raise broken_reply(error, Reported()) from error
    raise ModelError("The reply was cut off in mid-stream.", "transient", Reported())


def _reply(response: Json, items: list[Json]) -> Reply:
    content = [block for item in items for block in _blocks(item)]
    usage = _usage(response)
    if response.get("status", "completed") == "completed":
        has_calls = any(block["type"] == "tool_use" for block in content)
        return Reply(content, "tool_use" if has_calls else "end_turn", usage)
    details: Json = response.get("incomplete_details") or {}
    reason = str(details.get("reason") or response["status"])
    if reason not in _STOP_REASONS:
        raise ModelError(f"The reply was left incomplete: {reason}.", "transient", usage)
    return Reply(content, _STOP_REASONS[reason], usage)


def _blocks(item: Json) -> list[Json]:
    if item["type"] == "message":
        return [
            {"type": "text", "text": str(part.get("text") or part.get("refusal") or "")} for part in item["content"]
        ]
    if item["type"] == "reasoning":
        return [{"type": "thinking", "thinking": str(part["text"])} for part in item.get("summary") or ()]
    if item["type"].endswith("_call"):
        name = item.get("name") or item["type"].removesuffix("_call")
        if item.get("namespace"):
            name = f"{item['namespace']}.{name}"
        return [{"type": "tool_use", "id": item.get("call_id"), "name": name, "input": _arguments(item)}]
    return []


def _arguments(call: Json) -> Json:
    """A call's arguments as a table. Free text, and JSON that is garbled, go under `input`."""
    given = next((call[name] for name in ("arguments", "input", "action", "operation") if name in call), "")
    try:
        parsed = json.loads(given) if call["type"] == "function_call" else given
    except ValueError:
        parsed = given
    return cast(Json, parsed) if isinstance(parsed, dict) else {"input": given}


def _usage(response: Json) -> Reported:
    """A response's `usage`. Unlike in Messages, `input_tokens` includes the cache's reads and writes."""
    usage: Json = response.get("usage") or {}
    details: Json = usage.get("input_tokens_details") or {}
    read = read_count(details, "cached_tokens")
    written = read_count(details, "cache_write_tokens")
    for_long = read_count(details.get("cache_write_tokens_details"), "ttl_12h_tokens")
    tier = FAST_TIER_SURCHARGE if response.get("service_tier") in ("priority", "fast") else 1
    prompt = Usage(
        input=max(read_count(usage, "input_tokens") - read - written, 0),
        cache_write=max(written - for_long, 0),
        cache_write_1h=for_long,  # both vendors bill their longer lifetime at twice the input rate
        cache_read=read,
        surcharge=OPENAI.surcharge * tier,
    )
    return Reported(prompt if prompt.prompt else None, read_count(usage, "output_tokens") or None)

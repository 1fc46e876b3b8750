"""Replies that no model wrote, in either API's format, for trying an agent at no cost."""

import json
import secrets
from collections.abc import Iterator

from .....store.records import Json
from .messages import MessagesRequest
from .request import AgentRequest, encode
from .server import Response

ToolCall = tuple[str, Json | str]  # a tool's name, and its arguments or free text

_USAGE = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}


def scripted_response(request: AgentRequest, text: str, call: ToolCall | None = None) -> Response:
    is_messages = isinstance(request, MessagesRequest)
    whole = _message(text, call) if is_messages else _response(text, call)
    whole |= {"id": _new_id("reply"), "model": request.model, "usage": _USAGE}
    if not request.body.get("stream"):
        return Response("application/json", encode(whole))
    events = _message_events(whole) if is_messages else _response_events(whole)
    frames = (b"event: %s\ndata: %s\n\n" % (event["type"].encode(), encode(event)) for event in events)
    return Response("text/event-stream", b"".join(frames))


def _message(text: str, call: ToolCall | None) -> Json:
    calls = [{"type": "tool_use", "id": _new_id("toolu"), "name": call[0], "input": call[1]}] if call else []
    content = [{"type": "text", "text": text}, *calls]
    return {
        "type": "message",
        "role": "assistant",
        "content": content,
        "stop_reason": "tool_use" if call else "end_turn",
    }


def _message_events(message: Json) -> Iterator[Json]:
    yield {"type": "message_start", "message": message | {"content": [], "stop_reason": None}}
    for index, block in enumerate(message["content"]):
        if block["type"] == "text":
            empty = block | {"text": ""}
            delta = {"type": "text_delta", "text": block["text"]}
        else:
            empty: Json = block | {"input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        yield {"type": "content_block_start", "index": index, "content_block": empty}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": {"stop_reason": message["stop_reason"]}, "usage": message["usage"]}
    yield {"type": "message_stop"}


def _response(text: str, call: ToolCall | None) -> Json:
    content: list[Json] = [{"type": "output_text", "text": text, "annotations": []}]
    output: list[Json] = [{"type": "message", "role": "assistant", "content": content}]
    if call and isinstance(call[1], str):
        output.append({"type": "custom_tool_call", "call_id": _new_id("call"), "name": call[0], "input": call[1]})
    elif call:
        arguments = json.dumps(call[1])
        output.append({"type": "function_call", "call_id": _new_id("call"), "name": call[0], "arguments": arguments})
    items = [item | {"id": _new_id("item"), "status": "completed"} for item in output]
    return {"object": "response", "created_at": 0, "status": "completed", "output": items}


def _response_events(response: Json) -> Iterator[Json]:
    yield {"type": "response.created", "response": response | {"status": "in_progress", "output": [], "usage": None}}
    for index, item in enumerate(response["output"]):
        yield {"type": "response.output_item.added", "output_index": index, "item": item}
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    yield {"type": "response.completed", "response": response}


def _new_id(kind: str) -> str:
    return f"{kind}_{secrets.token_hex(8)}"

"""Claude, through the anthropic SDK. Importing this module takes seconds, so only a runner does."""

from __future__ import annotations

import re
from decimal import Decimal
from typing import Any, cast

import anthropic
import httpx2
import msgspec
from anthropic.lib.streaming import MessageStream
from anthropic.types import Message, RawMessageStreamEvent

from ...store.prices import Usage
from ...store.records import Json
from ...store.text import shorten
from .base import ModelError, Prompt, Reply

_SPEND_LIMITS = (anthropic.EnforcedSpendLimitReachedError, anthropic.ContractSpendLimitReachedError)
# A fresh conversation cures each of these, and any complaint about one of the old one's messages.
_TOO_LONG = re.compile(
    r"too long|context (size|window|length|limit)|exceed_context|bound to a different conversation|messages\.\d+"
)
_NEVER_SENT = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.UnsupportedProtocol, httpx2.ProxyError)


class Claude:
    def __init__(self) -> None:
        self._client: anthropic.Anthropic | None = None

    def reply(self, prompt: Prompt) -> Reply:
        # A call that a signal cuts short may leave its connection in any state, so only a clean one is used again.
        client, self._client = self._client, None
        try:
            client = client or anthropic.Anthropic(max_retries=0)
            reply = _stream(client, prompt)
        except anthropic.APIStatusError as error:
            raise _refused(error) from error
        except anthropic.APIConnectionError as error:
            sent = not isinstance(error.__cause__, _NEVER_SENT)
            raise ModelError(f"The connection failed: {error.__cause__ or error}", "transient", billed=sent) from error
        except anthropic.AnthropicError as error:
            raise ModelError(str(error), "fatal", billed=isinstance(error, anthropic.APIError)) from error
        except (ValueError, RuntimeError, AssertionError, LookupError, httpx2.HTTPError) as error:
            raise ModelError(f"The reply was broken: {shorten(str(error), 200)}", "transient", billed=True) from error
        self._client = client
        return reply


def has_credentials() -> bool:
    try:
        client = anthropic.Anthropic()
    except anthropic.AnthropicError:
        return False
    return bool(client.api_key or client.auth_token or client.credentials)


def _stream(client: anthropic.Anthropic, prompt: Prompt) -> Reply:
    # `messages.stream` would copy the whole history at every step, which by step 500 takes longer than all else.
    events = client.post(
        "/v1/messages",
        content=msgspec.json.encode(_body(prompt)),
        cast_to=Message,
        stream=True,
        stream_cls=anthropic.Stream[RawMessageStreamEvent],
    )
    with MessageStream[None](events, anthropic.not_given) as stream:
        message = stream.get_final_message()
    if message.stop_reason is None:
        raise ModelError("The reply was cut off in mid-stream.", "transient", billed=True)
    content = [cast(Json, block.to_dict(mode="json", warnings=False)) for block in message.content]
    detail = getattr(message.stop_details, "category", None)
    return Reply(content, message.stop_reason, _usage(message.usage), str(detail or ""))


def _body(prompt: Prompt) -> Json:
    body: Json = {"model": prompt.model, "max_tokens": prompt.max_tokens, "stream": True}
    body |= {"system": prompt.system, "messages": prompt.messages}
    if prompt.tools:
        body |= {"tools": prompt.tools, "cache_control": {"type": "ephemeral"}}
    if prompt.answer_schema:
        effort = {} if prompt.model.startswith("claude-haiku-4") else {"effort": "low"}
        body["output_config"] = {"format": {"type": "json_schema", "schema": prompt.answer_schema}, **effort}
    return body


def _usage(reported: Any) -> Usage | None:
    if reported is None or not (reported.input_tokens or reported.output_tokens):
        return None
    hour = getattr(reported.cache_creation, "ephemeral_1h_input_tokens", 0) or 0
    fast = 2 if getattr(reported, "speed", None) == "fast" else 1
    return Usage(
        input=reported.input_tokens or 0,
        output=reported.output_tokens or 0,
        cache_write=max((reported.cache_creation_input_tokens or 0) - hour, 0),
        cache_write_1h=hour,
        cache_read=reported.cache_read_input_tokens or 0,
        surcharge=fast * Decimal("1.1" if reported.inference_geo == "us" else 1),
    )


def _refused(error: anthropic.APIStatusError) -> ModelError:
    status = error.status_code
    said = f"{error.type or status}: {shorten(error.api_message or error.message, 400)}"
    if status == 200:  # an error event in mid-stream
        return ModelError(f"The reply broke off with {said}", "transient", billed=True)
    message = f"The API answered {status} {said}"
    if status == 413 or (status == 400 and _TOO_LONG.search(said)):
        return ModelError(message, "too_long")
    retryable = status in (408, 409, 429) or status >= 500
    if not retryable or isinstance(error, _SPEND_LIMITS) or error.response.headers.get("x-should-retry") == "false":
        return ModelError(message, "fatal")
    wait = error.response.headers.get("retry-after", "")
    return ModelError(message, "transient", retry_after=float(wait) if re.fullmatch(r"\d+(\.\d+)?", wait) else None)

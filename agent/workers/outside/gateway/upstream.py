"""Sends an agent's request on to its provider, with the real key, and reads the whole reply."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from http import HTTPStatus

from .....store.providers import Provider, all_keys
from .....store.records import Json
from .....store.text import REDACTED
from ....models.base import ModelError, Reply
from ....models.transport import HttpClient, idle_limit, read_events
from .request import AgentRequest
from .server import PendingRequest, Response

# The headers that say which version of the API an agent speaks, and what its request belongs to. No other is passed
# on, so none can carry a sign-in, or choose another account to be billed.
_FORWARDED = re.compile(
    r"anthropic-(version|beta)|openai-beta|user-agent|originator|(session|thread)[-_]id"
    r"|x-(app|client-request-id|openai-subagent|(claude|codex|stainless|openai-internal)-.*)"
)


@dataclass(frozen=True, kw_only=True)
class Forwarded(Reply):
    response: Response  # the same, as it came
    has_own_limit: bool  # the limit on its length was the agent's, and not a lower one of ours


def forward(pending: PendingRequest, request: AgentRequest, limit: int) -> Forwarded:
    """Makes one attempt, and raises ModelError if no whole reply comes."""
    headers = {name: value for name, value in pending.headers.items() if _FORWARDED.fullmatch(name) and value.isascii()}
    path = request.path
    if pending.query == "beta=true":
        path += "?beta=true"
    idle_seconds = idle_limit(limit)
    received: list[bytes] = []
    with client_for(request.provider).post(path, request.encode(limit), idle_seconds, headers) as response:
        content_type = response.headers.get("content-type", "")
        chunks = _kept(response.iter_bytes(), received)
        if request.body.get("stream") and "json" not in content_type:
            reply = request.read_reply(read_events(chunks, idle_seconds))
        else:
            reply = request.read_reply(_whole(request, chunks))
    as_it_came = Response(content_type or "application/json", b"".join(received))
    return Forwarded(**vars(reply), response=as_it_came, has_own_limit=limit == request.limit)


def rejection_of(error: ModelError) -> Response | None:
    """A 400 as the agent may see it. Agents choose their remedy by its words, so only a key is taken out."""
    body = error.rejection
    if body is None:
        return None
    for key in all_keys():
        body = body.replace(key, REDACTED)
    return Response("application/json", body.encode(), HTTPStatus.BAD_REQUEST)


@cache
def client_for(provider: Provider) -> HttpClient:
    return HttpClient(provider)


def _kept(chunks: Iterable[bytes], received: list[bytes]) -> Iterator[bytes]:
    for chunk in chunks:
        received.append(chunk)
        yield chunk


def _whole(request: AgentRequest, chunks: Iterable[bytes]) -> Iterator[Json]:
    yield from request.as_events(json.loads(b"".join(chunks)))

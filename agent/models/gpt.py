"""OpenAI's models, through the Responses API. They evaluate an outside agent's work."""

from __future__ import annotations

import msgspec

from ...store.providers import OPENAI
from .base import Prompt, Reply
from .http_client import HttpClient
from .responses import read_reply, request_body
from .transport import idle_limit, read_events


class Gpt:
    def __init__(self) -> None:
        self._client = HttpClient(OPENAI)

    def reply(self, prompt: Prompt) -> Reply:
        idle_seconds = idle_limit(prompt.max_tokens)
        with self._client.post("/responses", msgspec.json.encode(request_body(prompt)), idle_seconds) as response:
            return read_reply(read_events(response.iter_bytes(), idle_seconds))


def connect() -> Gpt:
    return Gpt()

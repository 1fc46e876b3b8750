"""A model through either API with no SDK, whose import would slow an outside agent's first steps."""

from __future__ import annotations

import msgspec

from ...store.providers import ANTHROPIC, Provider
from . import messages, responses
from .base import Prompt, Reply
from .http_client import HttpClient
from .transport import idle_limit, read_events

ANTHROPIC_VERSION = {"anthropic-version": "2026-10-21"}  # as the SDK sends it


class Direct:
    def __init__(self, provider: Provider) -> None:
        self._client = HttpClient(provider)
        self._api, self._headers = (messages, ANTHROPIC_VERSION) if provider is ANTHROPIC else (responses, {})

    def reply(self, prompt: Prompt) -> Reply:
        body, idle_seconds = msgspec.json.encode(self._api.request_body(prompt)), idle_limit(prompt.max_tokens)
        with self._client.post(self._api.PATH, body, idle_seconds, self._headers) as response:
            return self._api.read_reply(read_events(response.iter_bytes(), idle_seconds))

"""Sends a ready-made request to a provider, with no SDK."""

from __future__ import annotations

import json
from collections.abc import Generator, Mapping
from contextlib import closing, contextmanager, suppress

import httpx2

from ...store.providers import Provider
from .transport import CONNECT_SECONDS, RequestBody, status_error


class HttpClient:
    def __init__(self, provider: Provider) -> None:
        self._provider = provider
        self._client, self._was_cut_short = httpx2.Client(), False

    @contextmanager
    def post(
        self, path: str, content: bytes, idle_seconds: float, headers: Mapping[str, str] = {}
    ) -> Generator[httpx2.Response]:
        """Gives the response of a request that was accepted, with its body still to be read, or raises ModelError."""
        body = RequestBody(content)
        try:
            if self._was_cut_short:  # a signal can leave a client's connections in any state
                self._client = httpx2.Client()
            self._was_cut_short = True
            request = self._client.build_request(
                "POST",
                self._provider.base_url.rstrip("/") + path,
                content=body,
                headers={**headers, "content-type": "application/json", **body.headers, **self._provider.headers},
                timeout=httpx2.Timeout(idle_seconds, connect=CONNECT_SECONDS),
            )
            response = self._client.send(request, stream=True)
        except Exception as error:  # also those of a proxy, and of a header that cannot be encoded
            raise body.failure(error) from error
        with closing(response):
            if not response.is_success:
                raise status_error(response.status_code, response.headers, _error_body(response))
            yield response
        self._was_cut_short = False


def _error_body(response: httpx2.Response) -> object:
    text = ""
    with suppress(httpx2.HTTPError, ValueError):
        return json.loads(text := response.read().decode(errors="replace"))
    return text

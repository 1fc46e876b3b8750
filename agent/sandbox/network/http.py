"""The server's side of HTTP, for the proxy and the gateway. Each connection carries one request."""

import asyncio
from collections.abc import AsyncIterator
from http import HTTPStatus

import h11

from .listener import CHUNK_BYTES, Stream


class Exchange:
    """One request and its answer. Reading a request that is not sound raises ValueError."""

    def __init__(self, client: Stream) -> None:
        self.client = client
        self._parser = h11.Connection(h11.SERVER)

    async def read_head(self) -> h11.Request:
        """Reads no further than the head, so that a tunnel's bytes stay in the stream."""
        try:
            head = await self.client.reader.readuntil(b"\r\n\r\n")
        except (asyncio.LimitOverrunError, asyncio.IncompleteReadError) as error:
            raise ValueError("the request's head is too long, or was cut off") from error
        if b"\nhost:" not in head.lower():  # h11 demands it, though simple clients leave it out
            head = head.replace(b"\r\n", b"\r\nHost: unnamed\r\n", 1)
        self._parser.receive_data(head)
        request = await self._next_event()
        assert isinstance(request, h11.Request)
        return request

    async def read_body(self) -> AsyncIterator[bytes]:
        if self._parser.they_are_waiting_for_100_continue:
            self._send(h11.InformationalResponse(status_code=HTTPStatus.CONTINUE, headers=[]))
        while isinstance(event := await self._next_event(), h11.Data):
            yield event.data

    def answer(self, status: int, body: bytes, content_type: str, reason: str = "") -> None:
        headers = [("Content-Type", content_type), ("Content-Length", str(len(body))), ("Connection", "close")]
        reason = reason or HTTPStatus(status).phrase
        self._send(h11.Response(status_code=status, headers=headers, reason=reason.encode("ascii", "replace")))
        self.client.writer.write(body)

    async def stream(self, status: int, body: AsyncIterator[bytes]) -> None:
        self._send(h11.Response(status_code=status, headers=[("Content-Type", "text/plain"), ("Connection", "close")]))
        async for chunk in body:
            self._send(h11.Data(data=chunk))
            await self.client.writer.drain()
        self._send(h11.EndOfMessage())

    def open_tunnel(self) -> None:
        self._send(h11.Response(status_code=HTTPStatus.OK, headers=[], reason=b"Connection established"))

    async def _next_event(self) -> object:
        try:
            while (event := self._parser.next_event()) is h11.NEED_DATA:
                self._parser.receive_data(await self.client.reader.read(CHUNK_BYTES))
        except h11.RemoteProtocolError as error:
            raise ValueError(str(error)) from error
        return event

    def _send(self, event: h11.Response | h11.InformationalResponse | h11.Data | h11.EndOfMessage) -> None:
        self.client.writer.write(self._parser.send(event))

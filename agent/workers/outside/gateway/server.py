"""The gateway's HTTP server. It only reads requests and hands them on: nothing is sent or logged here."""

import asyncio
import hashlib
import json
import socket
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import cached_property
from http import HTTPStatus
from typing import NamedTuple

import msgspec

from ....sandbox.network.http import Exchange
from ....sandbox.network.listener import CHUNK_BYTES, Listener, Stream
from .mcp import Mcp
from .messages import MessagesRequest
from .request import AgentRequest, encode
from .responses import ResponsesRequest

LARGEST_REQUEST = 32 << 20  # bytes, which is the Messages API's own limit
MOST_REQUESTS = 64  # in memory at once; the rest wait to be read
REPLIES_KEPT = 8
READING_SECONDS = 60  # for a client to take its answer and hang up

_FORMATS: dict[str, type[AgentRequest]] = {"/messages": MessagesRequest, "/responses": ResponsesRequest}
_COUNTERS: dict[str, type[AgentRequest]] = {
    "/messages/count_tokens": MessagesRequest,
    "/responses/input_tokens": ResponsesRequest,
}


class Response(NamedTuple):
    content_type: str
    body: bytes
    status: int = HTTPStatus.OK


@dataclass(eq=False)
class PendingRequest:
    """A request whose client waits for its response."""

    kind: type[AgentRequest]
    body: bytes
    headers: dict[str, str]  # by their names in lower case
    query: str
    client: Stream
    response: Future[Response] = field(default_factory=Future[Response])

    @cached_property
    def request(self) -> AgentRequest:
        try:
            return self.kind(msgspec.json.decode(self.body))
        except msgspec.DecodeError:  # it is the faster, but refuses a lone surrogate
            return self.kind(json.loads(self.body))

    @cached_property
    def digest(self) -> bytes:
        return hashlib.sha256(self.body).digest()

    @property
    def is_abandoned(self) -> bool:
        """Whether the client has hung up, so that a reply would be paid for and never read."""
        try:
            # The stream may not have noticed yet, so ask the socket.
            with self.client.writer.get_extra_info("socket").dup() as connection:
                return not connection.recv(1, socket.MSG_PEEK | socket.MSG_DONTWAIT)
        except OSError as error:
            return not isinstance(error, BlockingIOError)


class Gateway:
    """Serves the sockets that it is given, which listen on a sandbox's own loopback."""

    def __init__(
        self, sockets: Iterable[socket.socket], mcp: Mcp, on_request: Callable[[PendingRequest], None]
    ) -> None:
        self.mcp = mcp
        self._on_request = on_request
        self._room = asyncio.Semaphore(MOST_REQUESTS)
        self._lock = threading.Lock()  # for the next two, which the runner's thread uses too
        self._waiting: set[PendingRequest] = set()
        self._closed = False
        self._unread: dict[bytes, Response] = {}  # paid replies whose clients had given up, by their requests' digests
        self._listener = Listener(dict.fromkeys(sockets, self._handle))

    def close(self) -> None:
        """Requests that still wait get no answer."""
        with self._lock:
            if self._closed:
                return
            self._closed = True
            for pending in self._waiting:
                pending.response.cancel()
        self._listener.close()

    async def _handle(self, client: Stream) -> None:
        exchange = Exchange(client)
        async with self._room:
            try:
                request = await self._read(exchange)
            except AgentRequest.MALFORMED as error:
                request = _error(HTTPStatus.BAD_REQUEST, f"the request is malformed ({error!r:.200}).")
            response = request if isinstance(request, Response) else await self._hold(request)
        if isinstance(request, Response):
            await _deliver(exchange, response)
            return
        is_read = not request.is_abandoned and await _deliver(exchange, response)
        if not is_read and response.status == HTTPStatus.OK:
            # A client's timeout can run out while it is frozen. It then asks again, and need not pay twice.
            self._unread[request.digest] = response
            self._unread = dict(list(self._unread.items())[-REPLIES_KEPT:])

    async def _read(self, exchange: Exchange) -> PendingRequest | Response:
        """A request for a model, or the answer to anything else."""
        head = await exchange.read_head()
        path, _, query = head.target.decode().partition("?")
        if head.method != b"POST":
            status = HTTPStatus.METHOD_NOT_ALLOWED if path == "/mcp" else HTTPStatus.NOT_FOUND
            return _error(status, "this gateway answers only POST.")
        headers = {name.decode(): value.decode("latin-1") for name, value in head.headers}
        if headers.get("content-encoding", "identity") != "identity":
            return _error(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, "a compressed request cannot be priced.")
        body = await _read_body(exchange, headers)
        if body is None:
            message = f"a request may have {LARGEST_REQUEST >> 20} MB at most."
            return _error(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, message)
        if path == "/mcp":
            return self._answer_mcp(body)
        endpoint = path.removeprefix("/v1")
        if endpoint in _COUNTERS:
            tokens = _COUNTERS[endpoint](json.loads(body)).estimated_tokens()
            return Response("application/json", encode({"input_tokens": tokens}))
        kind = _FORMATS.get(endpoint)
        if not kind:
            return _error(HTTPStatus.NOT_FOUND, f"only /v1/messages and /v1/responses are served, not {path}.")
        pending = PendingRequest(kind, body, headers, query, exchange.client)
        pending.request.check_shape()
        return pending

    def _answer_mcp(self, body: bytes) -> Response:
        answer = self.mcp.answer(json.loads(body))
        if answer is None:
            return Response("application/json", b"", HTTPStatus.ACCEPTED)
        return Response("application/json", encode(answer))

    async def _hold(self, pending: PendingRequest) -> Response:
        """Waits until the runner answers the request. It is cancelled if the runner never will."""
        if pending.digest in self._unread:
            return self._unread.pop(pending.digest)
        with self._lock:
            if self._closed:
                raise asyncio.CancelledError
            self._waiting.add(pending)
        try:
            self._on_request(pending)
            return await asyncio.wrap_future(pending.response)
        finally:
            with self._lock:
                self._waiting.discard(pending)


async def _deliver(exchange: Exchange, response: Response) -> bool:
    """Answers, and says whether the client took it all. One that hangs up with bytes unread resets the connection.

    Whatever it still sends is dropped. Closing before that would reset the connection, and lose it the answer.
    """
    client = exchange.client
    try:
        exchange.answer(response.status, response.body, response.content_type)
        client.writer.write_eof()
        async with asyncio.timeout(READING_SECONDS):
            while await client.reader.read(CHUNK_BYTES):
                pass
    except OSError as error:
        return isinstance(error, TimeoutError)
    return True


async def _read_body(exchange: Exchange, headers: dict[str, str]) -> bytes | None:
    """The body, or None if it is too large."""
    if int(headers.get("content-length", 0)) > LARGEST_REQUEST:
        return None
    body = bytearray()
    async for chunk in exchange.read_body():
        body += chunk
        if len(body) > LARGEST_REQUEST:
            return None
    return bytes(body)


def _error(status: HTTPStatus, message: str) -> Response:
    kind = "request_too_large" if status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE else "invalid_request_error"
    error = {"type": kind, "message": f"goalkeep: {message}"}
    return Response("application/json", encode({"type": "error", "error": error}), status)

"""The gateway's HTTP server. Its threads only read requests and hand them on: nothing is sent or logged from here."""

from __future__ import annotations

import hashlib
import json
import socket
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from typing import Any, NamedTuple

import msgspec

from .mcp import Mcp
from .messages import MessagesRequest
from .request import AgentRequest, encode
from .responses import ResponsesRequest

LARGEST_REQUEST = 32 << 20  # bytes, which is the Messages API's own limit
MOST_CONNECTIONS = 64  # the rest wait to be accepted
REPLIES_KEPT = 8

_FORMATS: dict[str, type[AgentRequest]] = {"/messages": MessagesRequest, "/responses": ResponsesRequest}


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
    connection: socket.socket
    response: Future[Response] = field(default_factory=Future[Response])

    @cached_property
    def request(self) -> AgentRequest:
        try:
            return self.kind(msgspec.json.decode(self.body))
        except msgspec.DecodeError:  # it is the faster, but refuses a lone surrogate
            return self.kind(json.loads(self.body))

    @property
    def is_abandoned(self) -> bool:
        """Whether the client has hung up, so that a reply would be paid for and never read."""
        try:
            return not self.connection.recv(1, socket.MSG_PEEK | socket.MSG_DONTWAIT)
        except OSError as error:
            return not isinstance(error, BlockingIOError)


class Gateway:
    """Serves the listeners that it is given, which are on a sandbox's own loopback."""

    def __init__(
        self, listeners: Iterable[socket.socket], mcp: Mcp, on_request: Callable[[PendingRequest], None]
    ) -> None:
        self.mcp = mcp
        self._listeners, self._on_request = list(listeners), on_request
        self._waiting: set[PendingRequest] = set()
        self._paid: dict[bytes, Response] = {}
        self._connections = threading.Semaphore(MOST_CONNECTIONS)
        self._lock = threading.Lock()
        self._closed = False
        for listener in self._listeners:
            threading.Thread(target=self._accept, args=(listener,), daemon=True).start()

    def release(self, held: PendingRequest, response: Response) -> None:
        """Gives a request its paid reply, which is kept in case the client has given up and asks again."""
        with self._lock:
            self._paid[hashlib.sha256(held.body).digest()] = response
            self._paid = dict(list(self._paid.items())[-REPLIES_KEPT:])
        held.response.set_result(response)

    def close(self) -> None:
        """Requests that still wait get no answer."""
        with self._lock:
            self._closed = True
            for held in self._waiting:
                held.response.cancel()
        for listener in self._listeners:
            with suppress(OSError):
                listener.shutdown(socket.SHUT_RDWR)  # wakes the thread that accepts

    def hold(self, held: PendingRequest) -> Response:
        """Blocks until the runner releases the request. Raises CancelledError if it never will."""
        with self._lock:
            if self._closed:
                raise CancelledError
            if paid := self._paid.pop(hashlib.sha256(held.body).digest(), None):
                return paid
            self._waiting.add(held)
        try:
            self._on_request(held)
            return held.response.result()
        finally:
            with self._lock:
                self._waiting.discard(held)

    def _accept(self, listener: socket.socket) -> None:
        with suppress(OSError):
            while self._connections.acquire():
                threading.Thread(target=self._serve, args=(listener.accept()[0],), daemon=True).start()

    def _serve(self, connection: socket.socket) -> None:
        try:
            with connection, suppress(OSError, CancelledError):
                _Handler(connection, self)
        finally:
            self._connections.release()


class _Refused(Exception):
    def __init__(self, status: HTTPStatus, message: str) -> None:
        error = {"type": "error", "error": {"type": "invalid_request_error", "message": f"goalkeep: {message}"}}
        self.response = Response("application/json", encode(error), status)


class _Handler(BaseHTTPRequestHandler):
    """Answers one request, and closes its connection."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def __init__(self, connection: socket.socket, gateway: Gateway) -> None:
        self._gateway = gateway
        server: Any = None
        super().__init__(connection, ("sandbox", 0), server)

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def do_GET(self) -> None:
        status = HTTPStatus.METHOD_NOT_ALLOWED if self.path == "/mcp" else HTTPStatus.NOT_FOUND
        self._send(_Refused(status, "this gateway answers only POST.").response)

    def do_POST(self) -> None:
        try:
            response = self._respond(self._read_body())
        except _Refused as refusal:
            response = refusal.response
        except AgentRequest.MALFORMED as error:
            response = _Refused(HTTPStatus.BAD_REQUEST, f"the request is malformed ({error!r:.200}).").response
        self._send(response)

    def _respond(self, body: bytes) -> Response:
        path, _, query = self.path.partition("?")
        if path == "/mcp":
            answer = self._gateway.mcp.answer(json.loads(body))
            return Response("application/json", *((encode(answer), 200) if answer else (b"", HTTPStatus.ACCEPTED)))
        if not (kind := _FORMATS.get(path.removeprefix("/v1"))):
            raise _Refused(HTTPStatus.NOT_FOUND, f"only /v1/messages and /v1/responses are served, not {path}.")
        headers = {name.lower(): value for name, value in self.headers.items()}
        held = PendingRequest(kind, body, headers, query, self.connection)
        held.request.check_shape()
        return self._gateway.hold(held)

    def _read_body(self) -> bytes:
        if self.headers.get("content-encoding", "identity") != "identity":
            raise _Refused(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, "a compressed request cannot be priced.")
        if self.headers.get("transfer-encoding", "").lower() != "chunked":
            return self._read(int(self.headers.get("content-length", "0")), already=0)
        body = bytearray()
        while size := int(self.rfile.readline(100).partition(b";")[0], 16):
            body += self._read(size, already=len(body))
            self.rfile.readline(100)
        self.rfile.readline(100)
        return bytes(body)

    def _read(self, size: int, *, already: int) -> bytes:
        if not 0 <= size <= LARGEST_REQUEST - already:
            raise _Refused(
                HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"a request may have {LARGEST_REQUEST >> 20} MB at most."
            )
        return self.rfile.read(size)

    def _send(self, response: Response) -> None:
        self.send_response(response.status)
        self.send_header("content-type", response.content_type)
        self.send_header("content-length", str(len(response.body)))
        self.send_header("connection", "close")
        self.end_headers()
        self.wfile.write(response.body)

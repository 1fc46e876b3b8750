"""The HTTP proxy through which commands reach named hosts. It takes one request, or one tunnel, on each connection."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Self

from ....store.goal.hosts import Host, parse_host
from ....store.text import shorten
from .addresses import Forbidden, connect, permitted_addresses
from .relay import Stream, copy, splice
from .upstream import Upstream, upstream_for

_REQUEST_LINE = re.compile(r"(?:CONNECT (?P<tunnel>[!-~]+:\d+)|[A-Z-]+ http://[!-~]+) HTTP/1\.[01]")
_URL = re.compile(r"http://(?:[^/?#]*@)?([^/?#]*)/?(.*)")
_HEADER = re.compile(r"([\w!#$%&'*+.^`|~-]+):[ \t]*([^\r\n]*)")
_REPLACED_HEADERS = {"host", "connection", "keep-alive", "proxy-connection", "proxy-authorization"}


@dataclass(frozen=True)
class Request:
    method: str
    target: Host
    path: str
    version: str
    headers: list[tuple[str, str]]

    @classmethod
    def parse(cls, head: bytes) -> Self:
        first, *lines = head.decode("latin-1").removesuffix("\r\n\r\n").split("\r\n")
        headers = [_HEADER.fullmatch(line) for line in lines]
        if not _REQUEST_LINE.fullmatch(first) or not all(headers):
            raise ValueError("this proxy takes CONNECT, or a request for an http:// URL")
        method, url, version = first.split()
        authority, path = (url, "") if method == "CONNECT" else _URL.findall(url)[0]
        target = parse_host(f"http://{authority}")
        if target.is_wildcard:
            raise ValueError("a pattern is not a host")
        return cls(method, target, f"/{path}", version, [(found[1], found[2]) for found in headers if found])

    @property
    def port(self) -> int:
        return self.target.ports[0]

    def head(self, upstream: Upstream | None) -> bytes:
        """The request as it is sent on. Its `Host` is the one that was allowed, whatever the client wrote."""
        authority = str(self.target).removesuffix(":80")
        url = f"http://{authority}{self.path}" if upstream else self.path
        kept = [f"{name}: {value}" for name, value in self.headers if name.lower() not in _REPLACED_HEADERS]
        lines = [f"{self.method} {url} {self.version}", f"Host: {authority}", *kept, "Connection: close"]
        return "\r\n".join([*lines, *(upstream.headers if upstream else []), "", ""]).encode("latin-1")

    def body_size(self) -> int:
        sizes = [value for name, value in self.headers if name.lower() in ("content-length", "transfer-encoding")]
        if len(sizes) > 1 or not all(map(str.isdecimal, sizes)):
            raise ValueError("through your own proxy, a plain HTTP request needs one Content-Length")
        return sum(map(int, sizes))


class Proxy:
    def __init__(self, allowed: Sequence[Host], on_refusal: Callable[[Host, str], None]) -> None:
        self._allowed, self._on_refusal = allowed, on_refusal

    async def handle(self, client: Stream) -> None:
        try:
            await self._serve(Request.parse(await client.reader.readuntil(b"\r\n\r\n")), client)
        except (ValueError, asyncio.LimitOverrunError, asyncio.IncompleteReadError) as error:
            _answer(client, 400, f"Bad request: {error}")

    async def _serve(self, request: Request, client: Stream) -> None:
        try:
            server, upstream = await self._reach(request)
        except Forbidden as refusal:
            self._on_refusal(request.target, str(refusal))
            _answer(client, 403, f"Forbidden: {request.target} {refusal}")
        except OSError as error:
            _answer(client, 502, f"{request.target} cannot be reached: {str(error) or 'timed out'}")
        else:
            with closing(server.writer):
                await _carry(request, client, server, upstream)

    async def _reach(self, request: Request) -> tuple[Stream, Upstream | None]:
        addresses = await permitted_addresses(request.target, self._allowed)
        upstream = upstream_for(request.target, "https" if request.method == "CONNECT" else "http")
        if not upstream:
            return await connect(addresses, request.port), None
        return await (upstream.tunnel(request.target) if request.method == "CONNECT" else upstream.connect()), upstream


async def _carry(request: Request, client: Stream, server: Stream, upstream: Upstream | None) -> None:
    if request.method == "CONNECT":
        client.writer.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
        await splice(client, server)
    elif upstream:
        await _pass_one_request(request, client, server, upstream)
    else:
        server.writer.write(request.head(None))
        await splice(client, server)


async def _pass_one_request(request: Request, client: Stream, server: Stream, upstream: Upstream) -> None:
    """Sends nothing past the request's body: the user's proxy would take a second request to any host."""
    left = request.body_size()
    server.writer.write(request.head(upstream))
    while left and (chunk := await client.reader.read(min(left, 1 << 16))):
        left -= len(chunk)
        server.writer.write(chunk)
        await server.writer.drain()
    await copy(server, client)


def _answer(client: Stream, status: int, why: str) -> None:
    """The reason stands in the status line too, since that is all that most clients show of a failed tunnel."""
    reason = shorten(f"{why} (goalkeep)", 400).encode("ascii", "replace")
    head = b"HTTP/1.1 %d %s\r\nContent-Length: %d\r\nConnection: close\r\n\r\n" % (status, reason, len(reason) + 1)
    client.writer.write(head + reason + b"\n")

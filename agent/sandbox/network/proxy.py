"""The HTTP proxy through which commands reach named hosts. A connection carries one request or tunnel."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from http import HTTPStatus

import h11

from ....store.goal.hosts import Host, parse_host
from ....store.text import shorten
from .addresses import Forbidden, connect, permitted_addresses
from .http import Exchange
from .listener import Stream, copy, splice
from .upstream import Upstream, upstream_for

RELAY_SECONDS = 120
_TUNNEL_TARGET = re.compile(r"(?P<authority>.+:\d+)(?P<path>)")
_URL = re.compile(r"http://(?:[^/?#]*@)?(?P<authority>[^/?#]*)/?(?P<path>.*)")
_REPLACED_HEADERS = {b"host", b"connection", b"keep-alive", b"proxy-connection", b"proxy-authorization"}


class Request:
    def __init__(self, head: h11.Request) -> None:
        self._head = head
        self.is_tunnel = head.method == b"CONNECT"
        self.is_download = head.method == b"GET"
        pattern = _TUNNEL_TARGET if self.is_tunnel else _URL
        found = pattern.fullmatch(head.target.decode())
        if not found or head.http_version not in (b"1.0", b"1.1"):
            raise ValueError("this proxy takes CONNECT, or a request for an http:// URL")
        self.path = f"/{found['path']}"
        self.target = parse_host(f"http://{found['authority']}")
        if self.target.is_wildcard:
            raise ValueError("a pattern is not a host")

    def forwarded_head(self, encoder: h11.Connection, upstream: Upstream | None) -> bytes:
        """The head as it is sent on. Its `Host` is the one that was allowed, whatever the client wrote."""
        authority = str(self.target).removesuffix(":80")
        headers = [(b"Host", authority.encode()), *self._kept_headers(), (b"Connection", b"close")]
        url = self.path
        if upstream:
            headers += upstream.headers
            url = f"http://{authority}{self.path}"
        head = encoder.send(h11.Request(method=self._head.method, target=url, headers=headers))
        # h11 writes only HTTP/1.1, and the answer to that could be in chunks that the client cannot read.
        return head.replace(b" HTTP/1.1\r\n", b" HTTP/%s\r\n" % self._head.http_version, 1)

    def _kept_headers(self) -> list[tuple[bytes, bytes]]:
        dropped = set(_REPLACED_HEADERS)
        if b"transfer-encoding" in dict(self._head.headers):
            dropped.add(b"content-length")  # or the next server might end the body elsewhere than we do
        return [(name, value) for name, value in self._head.headers.raw_items() if name.lower() not in dropped]


class Proxy:
    def __init__(
        self, allowed: Sequence[Host], on_refusal: Callable[[Host, str], None], relayed: Mapping[str, str]
    ) -> None:
        """`relayed` has the address from which to fetch, for each name that is asked in plain HTTP."""
        self._allowed = allowed
        self._on_refusal = on_refusal
        self._relayed = {Host(name, 80): origin for name, origin in relayed.items()}

    async def handle(self, client: Stream) -> None:
        exchange = Exchange(client)
        try:
            await self._serve(Request(await exchange.read_head()), exchange)
        except ValueError as error:
            _refuse(exchange, HTTPStatus.BAD_REQUEST, f"Bad request: {error}")

    async def _serve(self, request: Request, exchange: Exchange) -> None:
        if request.is_download and request.target in self._relayed:
            await _relay(self._relayed[request.target] + request.path, exchange)
            return
        try:
            server, upstream = await self._reach(request)
        except Forbidden as refusal:
            self._on_refusal(request.target, str(refusal))
            _refuse(exchange, HTTPStatus.FORBIDDEN, f"Forbidden: {request.target} {refusal}")
        except OSError as error:
            cause = str(error) or "timed out"
            _refuse(exchange, HTTPStatus.BAD_GATEWAY, f"{request.target} cannot be reached: {cause}")
        else:
            with closing(server.writer):
                await _carry(request, exchange, server, upstream)

    async def _reach(self, request: Request) -> tuple[Stream, Upstream | None]:
        addresses = await permitted_addresses(request.target, self._allowed)
        upstream = upstream_for(request.target, "https" if request.is_tunnel else "http")
        if not upstream:
            return await connect(addresses, request.target.ports[0]), None
        if request.is_tunnel:
            return await upstream.tunnel(request.target), upstream
        return await upstream.connect(), upstream


async def _carry(request: Request, exchange: Exchange, server: Stream, upstream: Upstream | None) -> None:
    if request.is_tunnel:
        exchange.open_tunnel()
        await splice(exchange.client, server)
        return
    encoder = h11.Connection(h11.CLIENT)
    server.writer.write(request.forwarded_head(encoder, upstream))
    if not upstream:
        await splice(exchange.client, server)
        return
    # Nothing past the body is sent on: the user's proxy would take a second request to any host.
    async for chunk in exchange.read_body():
        server.writer.write(encoder.send(h11.Data(data=chunk)))
        await server.writer.drain()
    server.writer.write(encoder.send(h11.EndOfMessage()))
    await copy(server, exchange.client)


async def _relay(url: str, exchange: Exchange) -> None:
    """Downloads for a command from a registry that redirects to a shared storage host, which then need not be allowed.

    A tunnel hides its redirects, so the command asks in plain HTTP. Only the address is sent on, over TLS.
    """
    import httpx2

    has_begun = False
    try:
        async with (
            httpx2.AsyncClient(follow_redirects=True, timeout=RELAY_SECONDS) as client,
            client.stream("GET", url) as response,
        ):
            has_begun = True
            await exchange.stream(response.status_code, response.aiter_bytes())
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        if not has_begun:  # otherwise the command sees that the answer is cut off
            exchange.answer(HTTPStatus.BAD_GATEWAY, f"{url} cannot be fetched: {error}\n".encode(), "text/plain")


def _refuse(exchange: Exchange, status: HTTPStatus, why: str) -> None:
    """The reason is in the status line too, since most clients show no more of a failed tunnel."""
    reason = shorten(f"{why} (goalkeep)", 400)
    exchange.answer(status, f"{reason}\n".encode(errors="replace"), "text/plain", reason)

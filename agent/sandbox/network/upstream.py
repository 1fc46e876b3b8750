"""The user's own HTTP proxy, where their network has one. Its address and password stay outside the sandbox."""

import asyncio
import base64
import urllib.request
from dataclasses import dataclass
from urllib.parse import unquote, urlsplit

import h11

from ....store.goal.hosts import LOCALHOST, Host
from ....store.text import shorten
from .addresses import connect
from .listener import Stream


@dataclass(frozen=True)
class Upstream:
    name: str
    port: int
    headers: list[tuple[bytes, bytes]]

    async def connect(self) -> Stream:
        return await connect([self.name], self.port)

    async def tunnel(self, target: Host) -> Stream:
        server = await self.connect()
        headers = [(b"Host", str(target).encode()), *self.headers]
        request = h11.Request(method="CONNECT", target=str(target), headers=headers)
        server.writer.write(h11.Connection(h11.CLIENT).send(request))
        try:
            head = await server.reader.readuntil(b"\r\n\r\n")
            status = head.decode("latin-1").partition("\r\n")[0]
        except (asyncio.IncompleteReadError, asyncio.LimitOverrunError):
            status = "nothing"
        if status.split()[1:2] != ["200"]:
            server.writer.close()
            raise OSError(f"your own proxy answered {shorten(status)}")
        return server


def upstream_for(target: Host, scheme: str) -> Upstream | None:
    """The proxy that the runner's variables name for this host, if any."""
    proxies = urllib.request.getproxies()
    url = proxies.get(scheme) or proxies.get("all")
    if not url or target.name == LOCALHOST or urllib.request.proxy_bypass(str(target)):
        return None
    parts = urlsplit(url if "://" in url else f"http://{url}")
    if parts.scheme != "http" or not parts.hostname:
        raise OSError(f"your proxy variables name a {parts.scheme} proxy, and allow.hosts can use only an http one")
    headers: list[tuple[bytes, bytes]] = []
    if parts.username:
        login = unquote(f"{parts.username}:{parts.password or ''}")
        headers.append((b"Proxy-Authorization", b"Basic " + base64.b64encode(login.encode())))
    return Upstream(parts.hostname, parts.port or 80, headers)

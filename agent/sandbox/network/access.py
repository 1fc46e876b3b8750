"""The hosts that one command may reach, as ports on its sandbox's loopback and variables that point to them."""

import itertools
import socket
from collections.abc import Callable, Mapping, Sequence
from functools import partial

from ....store.goal.hosts import LOCALHOST, Host
from .addresses import LOOPBACK, connect, is_served
from .listener import Handler, Listener, Stream, splice
from .proxy import Proxy

FIRST_PROXY_PORT = 3128


class HostAccess:
    """Each port of `localhost` is forwarded under its own number. All other hosts share the proxy's port."""

    def __init__(
        self, allowed: Sequence[Host], on_refusal: Callable[[Host, str], None], relayed: Mapping[str, str] = {}
    ) -> None:
        forwarded = [port for host in allowed if host.name == LOCALHOST for port in host.ports]
        self._handlers: dict[int, Handler] = {port: partial(_forward, port) for port in forwarded}
        self._forwarded = forwarded
        self.variables: dict[str, str] = {}
        if any(host.name != LOCALHOST for host in allowed):
            port = next(port for port in itertools.count(FIRST_PROXY_PORT) if port not in forwarded)
            self._handlers[port] = Proxy(allowed, on_refusal, relayed).handle
            self.variables = _proxy_variables(f"http://127.0.0.1:{port}")

    @property
    def ports(self) -> list[int]:
        return list(self._handlers)

    def serve(self, listeners: Mapping[int, socket.socket]) -> Listener:
        """Answers on the listeners for `ports` until the result is closed."""
        handlers = {listeners[port]: handler for port, handler in self._handlers.items()}
        return Listener(handlers, {listeners[port]: partial(is_served, port) for port in self._forwarded})


async def _forward(port: int, client: Stream) -> None:
    await splice(client, await connect(LOOPBACK, port))


def _proxy_variables(url: str) -> dict[str, str]:
    usual = {"HTTP_PROXY": url, "HTTPS_PROXY": url, "NO_PROXY": ",".join([LOCALHOST, *LOOPBACK])}
    # Node's `fetch` heeds the usual ones only when told to, and Yarn 2 and later have their own.
    special = {"NODE_USE_ENV_PROXY": "1", "YARN_HTTP_PROXY": url, "YARN_HTTPS_PROXY": url}
    lower_case = {name.lower(): value for name, value in usual.items()}
    return usual | lower_case | special

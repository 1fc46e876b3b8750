"""Finds the addresses at which a host may be reached, and connects to one of them."""

import asyncio
import errno
import socket
from collections.abc import Sequence
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from ....store.goal.hosts import LOCALHOST, Host
from .listener import Stream

LOOPBACK = ("127.0.0.1", "::1")
CONNECT_SECONDS = 10  # for each address
_NAT64 = ip_network("64:ff9b::/96")


class Forbidden(Exception):
    """A host may not be reached. The message says why, as the end of a sentence about the host."""


async def permitted_addresses(target: Host, allowed: Sequence[Host]) -> Sequence[str]:
    """Returns what to connect to. A wildcard's name is looked up here, once, so a second answer cannot differ."""
    covering = [host for host in allowed if host.covers(target)]
    if not covering:
        raise Forbidden("is not in allow.hosts")  # before any look-up, which would itself carry data out
    if not all(host.is_wildcard for host in covering):
        return LOOPBACK if target.name == LOCALHOST else [target.name]
    addresses = await resolve(target.name)
    if not all(map(is_public, addresses)):
        raise Forbidden("has a private address, which a wildcard never reaches")
    return addresses


async def resolve(name: str) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(name, None, type=socket.SOCK_STREAM)
    return [str(address[0]) for *_, address in found]


def is_public(text: str) -> bool:
    address = ip_address(text)
    if isinstance(address, IPv6Address):
        if address.is_site_local:
            return False
        address = _embedded_ipv4(address) or address
    return address.is_global and not address.is_multicast and not address.is_reserved


def _embedded_ipv4(address: IPv6Address) -> IPv4Address | None:
    if address in _NAT64:
        return IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour


def is_served(port: int) -> bool:
    """Whether a server answers on this port of the machine. It tries to bind first, which a server does not notice."""
    for address in LOOPBACK:
        with suppress(OSError), socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET) as trial:
            trial.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            try:
                trial.bind((address, port))
            except OSError as error:
                if error.errno == errno.EADDRINUSE:
                    return True
    for address in LOOPBACK:  # a firewall may forward it, as Docker's can, or only root may bind it
        with suppress(OSError), socket.create_connection((address, port), timeout=0.2):
            return True
    return False


async def connect(addresses: Sequence[str], port: int) -> Stream:
    """Connects to the first that answers."""
    failure = OSError("it has no address")
    for address in addresses:
        try:
            async with asyncio.timeout(CONNECT_SECONDS):
                return Stream(*await asyncio.open_connection(address, port, happy_eyeballs_delay=0.25))
        except OSError as error:
            failure = error
    raise failure

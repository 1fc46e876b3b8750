"""The entries of `allow.hosts` and `allow.domains`: how they are written, and which connections each one covers."""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from ..errors import UserError
from ..text import shorten

PACKAGES = "packages"
LOCALHOST = "localhost"
MAX_HOSTS = 100
WEB_PORTS = {"http": 80, "https": 443}

_ENTRY = re.compile(r"(?:(?P<scheme>[a-z][\w+.-]*)://)?(?P<name>\[[^\]]*\]|[^:/]*)(?::(?P<port>[^/]*))?(?P<path>/.*)?")
_NAME = re.compile(r"(\*\.)?([a-z0-9_-]{1,63}\.)*(?!\d+$|0x[0-9a-f]*$)[a-z0-9_-]{1,63}")
_MEANT_PACKAGES = re.compile("package|pkgs|registry|registries|pypi|pip|uv|npm|pnpm|yarn|cargo|go")
_EXAMPLES = "write it like localhost:6379, api.example.org, *.example.org or packages"


class Host(NamedTuple):
    """A name, an address or a `*.` pattern. With no port, it stands for 80 and 443."""

    name: str
    port: int | None = None

    def __str__(self) -> str:
        name = f"[{self.name}]" if ":" in self.name else self.name
        return f"{name}:{self.port}" if self.port else name

    @property
    def ports(self) -> tuple[int, ...]:
        return (self.port,) if self.port else tuple(WEB_PORTS.values())

    @property
    def is_wildcard(self) -> bool:
        return self.name.startswith("*.")

    def covers(self, other: Host) -> bool:
        return self.names(other.name) and set(other.ports) <= set(self.ports)

    def names(self, name: str) -> bool:
        """`example.org` is that host alone, and `*.example.org` is every host under it."""
        return name.endswith(self.name[1:]) if self.is_wildcard else name == self.name


def parse_host(text: str) -> Host:
    """Reads a host as people write one, also as a URL with no path. Raises ValueError with what to write instead."""
    entry = _ENTRY.fullmatch(text.strip().lower())
    if not entry or len(text) > 300:
        raise ValueError(_EXAMPLES)
    if re.search(r"[\s,]", entry[0]):
        raise ValueError("give each host as an entry of its own")
    if re.fullmatch(r":?\d+", entry[0]):
        raise ValueError(f"for a port of this machine, write localhost:{entry[0].lstrip(':')}")
    host = Host(_name(entry["name"]), _port(entry["port"], entry["scheme"]))
    if entry["path"] not in (None, "/"):
        raise ValueError(f"a host is allowed whole, and a path or range cannot narrow or widen it; write {host}")
    return host


def normalise_hosts(entries: Iterable[str]) -> tuple[str, ...]:
    """Returns the entries in their one spelling, each once, or says what is wrong with one."""
    entries = list(entries)
    if len(entries) > MAX_HOSTS:
        raise UserError(f"allow.hosts has {len(entries):,} entries, and the limit is {MAX_HOSTS}; use *.example.org")
    return tuple(dict.fromkeys(map(_normalised, entries)))


def check_domain(domain: str) -> None:
    """An entry of `allow.domains` is a host with no scheme and no port."""
    with suppress(ValueError):
        if ":" not in domain and "/" not in domain:
            parse_host(domain)
            return
    raise UserError(f"allow.domains: `{shorten(domain)}` is not a host; write it like example.org or *.example.org")


def named_hosts(entries: Iterable[str]) -> list[Host]:
    """All the entries except `packages`."""
    return [parse_host(entry) for entry in entries if entry != PACKAGES]


def local_ports(entries: Iterable[str]) -> set[int]:
    """The ports of this machine that the entries name. A registry is none of them, since it is named `packages`."""
    return {port for host in named_hosts(entries) if host.name == LOCALHOST for port in host.ports}


def _normalised(entry: str) -> str:
    if "@" in entry:  # the entry is not quoted, since it may hold a password
        raise UserError("allow.hosts: an entry has a user name or password in it; give only the host and its port")
    if _MEANT_PACKAGES.fullmatch(entry.strip().lower()):
        raise UserError(f"allow.hosts: `{entry}` is not a host; for the package registries, write {PACKAGES}")
    try:
        return str(parse_host(entry))
    except ValueError as error:
        raise UserError(f"allow.hosts: `{shorten(entry)}` is not a host; {error}") from error


def _name(text: str) -> str:
    with suppress(ValueError):
        address = ipaddress.ip_address(text.strip("[]"))
        return LOCALHOST if str(address) in ("127.0.0.1", "::1") or address.is_unspecified else str(address)
    if text.startswith("."):
        raise ValueError(f"for every host under it, write *{text}")
    with suppress(UnicodeError):
        name = text.removesuffix(".").encode("idna").decode()
        if _NAME.fullmatch(name):
            return name
    raise ValueError(_EXAMPLES)


def _port(text: str | None, scheme: str | None) -> int | None:
    if text is None and scheme and scheme not in WEB_PORTS:
        raise ValueError("add its port, as in localhost:6379")
    if text is None:
        return WEB_PORTS.get(scheme or "")
    if not re.fullmatch(r"[0-9]{1,5}", text) or not 0 < int(text) < 65536:
        raise ValueError("a port is one number from 1 to 65535, and an IPv6 address goes in brackets, as in [::1]:6379")
    return int(text)

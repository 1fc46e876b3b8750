"""`fetch`, held to the goal's domains at every redirect. Its libraries are slow to import, so only a call does."""

from __future__ import annotations

import socket
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING
from urllib.parse import urljoin

from ....store.goal.hosts import Host
from ....store.text import shorten
from .base import Arguments, BuiltIn, Hold, ToolContext, ToolError, ToolResult, time_limit

if TYPE_CHECKING:
    import httpx2

MAX_BYTES = 2 << 20
MAX_REDIRECTS = 5
FETCH_SECONDS = 30
_UNSEEN_TAGS = ["script", "style", "noscript", "svg", "template", "nav"]
_NEVER_BY_PROXY = {"all://127.0.0.1": None, "all://localhost": None}  # a proxy would reach its own


class Fetch(Arguments, frozen=True):
    """Get a web page from an allowed domain, as Markdown with its links."""

    url: str


def hold_other_domains(context: ToolContext, args: Fetch) -> Hold | None:
    host = host_of(args.url)
    if is_allowed(host, context.goal.allow.domains):
        return None
    why = f"The worker tried to fetch from {host}, which is not in allow.domains."
    return Hold("refusal", f"Fetch {shorten(args.url)}", why, args.url)


def fetch(context: ToolContext, args: Fetch) -> ToolResult:
    import httpx2

    try:
        with (
            httpx2.Client(timeout=None, headers={"user-agent": "goalkeep"}, mounts=_NEVER_BY_PROXY) as client,
            time_limit(context, FETCH_SECONDS, f"Fetching {shorten(args.url, 200)}"),
        ):
            return _follow(client, args.url.strip(), context.goal.allow.domains)
    except (httpx2.HTTPError, httpx2.InvalidURL, OSError, ValueError, LookupError, ImportError) as error:
        # The last two: a page names a charset that is none, or a proxy variable needs a package that is not there.
        raise ToolError(f"Could not fetch {shorten(args.url, 200)}: {error}") from error


def host_of(url: str) -> str:
    """A URL's host in ASCII, read by the parser that will make the request, so that the two cannot disagree."""
    import httpx2

    try:
        parsed = httpx2.URL(url.strip())
    except (httpx2.InvalidURL, ValueError) as error:
        raise ToolError(f"{shorten(url, 200)} is not a valid URL: {error}") from error
    if parsed.scheme not in ("http", "https") or not parsed.raw_host:
        raise ToolError(f"{shorten(url, 200)} is not a URL that starts with http:// or https:// and a host.")
    return parsed.raw_host.decode().lower().removesuffix(".")


def is_allowed(host: str, domains: Sequence[str]) -> bool:
    """`example.org` is that host alone, and `*.example.org` is every host under it."""

    def covers(domain: str) -> bool:
        try:
            named = host_of(f"http://{domain.removeprefix('*.')}")
        except ToolError:
            return False
        return Host(f"*.{named}" if domain.startswith("*.") else named).names(host)

    return any(map(covers, domains))


def _follow(client: httpx2.Client, first_url: str, domains: Sequence[str]) -> ToolResult:
    url = first_url
    first_host = host_of(first_url)  # allowed, or approved for this call
    named = [domain for domain in domains if not domain.startswith("*.")]
    for _ in range(MAX_REDIRECTS + 1):
        host = host_of(url)
        if host != first_host and not is_allowed(host, domains):
            refusal = f"{shorten(first_url)} redirects to {host}, which is not in allow.domains. It was not followed."
            return ToolResult(False, "", refusal=refusal)
        if is_allowed(host, domains) and not is_allowed(host, named) and _has_private_address(host):
            raise ToolError(f"{host} has a private address, which a wildcard in allow.domains never reaches.")
        with client.stream("GET", url) as response:
            if response.next_request is None:
                return ToolResult(response.is_success, f"{response.status_code} {url}\n{_readable(response)}")
            url = str(response.next_request.url)
    raise ToolError(f"{shorten(first_url, 200)} redirects more than {MAX_REDIRECTS} times.")


def _has_private_address(host: str) -> bool:
    from ...sandbox.network.addresses import is_public

    with suppress(socket.gaierror):  # the request will say so, unless the user's proxy knows the name
        return not all(is_public(str(address[0])) for *_, address in socket.getaddrinfo(host, None))
    return False


def _readable(response: httpx2.Response) -> str:
    body = bytearray()
    for chunk in response.iter_bytes():  # decompressed, a bounded piece at a time
        body += chunk
        if len(body) > MAX_BYTES:
            break
    kind = response.headers.get("content-type", "of no stated type")
    text = body[:MAX_BYTES].decode(response.encoding or "utf-8", errors="replace").removeprefix("\ufeff")
    if "\0" in text or "/pdf" in kind:
        raise ToolError(f"{shorten(str(response.url), 200)} is not text ({shorten(kind)}), so it cannot be read.")
    if "html" in kind.lower():
        text = page_text(text, str(response.url))
    if len(body) > MAX_BYTES:
        text += f"\n[cut at the limit of {MAX_BYTES >> 20} MB]"
    return text


def page_text(html: str, url: str) -> str:
    """What a reader would see of a page, as Markdown. Links get their whole URL, so that they can be fetched."""
    from bs4 import BeautifulSoup
    from markdownify import MarkdownConverter

    page = BeautifulSoup(html, "html.parser")
    for unseen in page.find_all(_UNSEEN_TAGS):
        unseen.extract()
    for link in page.find_all("a", href=True):
        link["href"] = _fetchable(str(link["href"]), url)
    converter = MarkdownConverter(heading_style="atx", strip=["img"], escape_asterisks=False, escape_underscores=False)
    try:
        return converter.convert_soup(page).strip()
    except RecursionError:  # tags that are never closed are read as nested, hundreds deep
        return page.get_text("\n", strip=True)


def _fetchable(link: str, page_url: str) -> str:
    """The link's whole URL, or nothing if it leads to no other web page."""
    with suppress(ValueError):  # it is no URL at all
        target = urljoin(page_url, link.strip())
        if target.startswith(("http:", "https:")) and not link.startswith("#"):
            return target
    return ""


FETCH = BuiltIn("fetch", Fetch, fetch, hold_other_domains)

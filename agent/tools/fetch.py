"""`fetch`, held to the goal's domains at every redirect."""

from __future__ import annotations

import re
import zlib
from html.parser import HTMLParser
from typing import TYPE_CHECKING
from urllib.parse import urljoin

from ...store.text import brief
from ..runtime import Runtime
from .base import Arguments, BuiltIn, Hold, Outcome, ToolError

if TYPE_CHECKING:
    import httpx2

MAX_BYTES = 2 << 20
MAX_REDIRECTS = 5
FETCH_SECONDS = 30


class Fetch(Arguments, frozen=True):
    """Get a web page from an allowed domain, as plain text."""

    url: str


def hold_other_domains(runtime: Runtime, args: Fetch) -> Hold | None:
    host = _host(args.url)
    why = f"The worker tried to fetch from {host}, which is not in allow.domains."
    return None if _is_allowed(runtime, host) else Hold("refusal", f"Fetch {brief(args.url)}", why, args.url)


def fetch(runtime: Runtime, args: Fetch) -> Outcome:
    import httpx2

    url, first_host = args.url, _host(args.url)  # allowed, or approved for this call
    try:
        with (
            httpx2.Client(timeout=None) as client,
            runtime.interrupts.allowed(min(FETCH_SECONDS, runtime.seconds_left)),
        ):
            for _ in range(MAX_REDIRECTS + 1):
                if (host := _host(url)) != first_host and not _is_allowed(runtime, host):
                    refusal = f"{args.url} redirects to {host}, which is not in allow.domains. It was not followed."
                    return Outcome(False, "", refusal=refusal)
                with client.stream(
                    "GET", url, headers={"user-agent": "goalkeep", "accept-encoding": "identity"}
                ) as response:
                    if not response.has_redirect_location:
                        return Outcome(response.is_success, f"{response.status_code} {url}\n{_readable(response)}")
                    url = urljoin(url, response.headers["location"])
    except (httpx2.HTTPError, httpx2.InvalidURL, ValueError, zlib.error) as error:
        raise ToolError(f"Could not fetch {url}: {error}") from error
    raise ToolError(f"{args.url} redirects more than {MAX_REDIRECTS} times.")


def _host(url: str) -> str:
    """By the parser that will make the request, so that the two cannot disagree."""
    import httpx2

    try:
        parsed = httpx2.URL(url)
    except httpx2.InvalidURL as error:
        raise ToolError(f"{url} is not a valid URL: {error}") from error
    if parsed.scheme not in ("http", "https") or not parsed.host:
        raise ToolError(f"{url} is not an http or https URL.")
    return parsed.host.lower().rstrip(".")


def _is_allowed(runtime: Runtime, host: str) -> bool:
    domains = [domain.lower() for domain in runtime.state.goal.allow.domains]
    return any(host.endswith(domain[1:]) if domain.startswith("*.") else host == domain for domain in domains)


def _readable(response: httpx2.Response) -> str:
    body = bytearray()
    for chunk in response.iter_bytes():
        body += chunk[: MAX_BYTES + 1 - len(body)]
        if len(body) > MAX_BYTES:
            break
    text = body[:MAX_BYTES].decode(response.encoding or "utf-8", errors="replace")
    kind = response.headers.get("content-type", "")
    if "\0" in text:
        return f"This is not text ({kind})."
    if "html" in kind:
        page = _PageText()
        page.feed(text)
        page.close()
        text = "\n".join(filter(None, (" ".join(line.split()) for line in "".join(page.parts).splitlines())))
    # `read` pages by lines, so none may be too long to show.
    text = re.sub(r"(?m)^.{1500,}", lambda line: "\n".join(re.findall(r".{1,1500}", line[0])), text)
    return text + (f"\n[cut at the limit of {MAX_BYTES >> 20} MB]" if len(body) > MAX_BYTES else "")


class _PageText(HTMLParser):
    UNSEEN = ("script", "style", "noscript", "svg", "template", "nav")
    INLINE = ("a", "b", "i", "em", "strong", "span", "code", "sub", "sup", "small", "abbr", "td", "th")

    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []
        self._unseen = 0
        self._link: str | None = None

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._unseen += tag in self.UNSEEN
        self._link = dict(attrs).get("href") if tag == "a" else self._link
        self.handle_data(" " if tag in ("td", "th") else "" if tag in self.INLINE else "\n")

    def handle_endtag(self, tag: str) -> None:
        self._unseen = max(self._unseen - (tag in self.UNSEEN), 0)
        if tag == "a" and self._link and not self._link.startswith("#"):
            self.handle_data(f" ({self._link})")
        self.handle_data("" if tag in self.INLINE else "\n")

    def handle_data(self, data: str) -> None:
        if not self._unseen:
            self.parts.append(data)


FETCH = BuiltIn("fetch", Fetch, fetch, hold_other_domains)

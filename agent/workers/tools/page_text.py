"""A web page as the plain text that a reader would see, with its links."""

from __future__ import annotations

import re
from contextlib import suppress
from html.parser import HTMLParser
from urllib.parse import urljoin

_UNSEEN = frozenset({"script", "style", "noscript", "svg", "template", "nav"})
_CELLS = frozenset({"td", "th"})
_BLOCKS = frozenset(
    {"title", "p", "div", "br", "hr", "pre", "blockquote", "section", "article", "header", "footer", "main", "aside"}
    | {"h1", "h2", "h3", "h4", "h5", "h6", "ul", "ol", "li", "dt", "dd", "table", "tr", "caption", "figcaption"}
    | {"body", "form", "option", "details", "summary", "address"}
)


def page_text(html: str, url: str) -> str:
    page = _Page(url)
    page.feed(html)
    page.close()
    page.end_line()
    return "\n".join(page.lines)


class _Page(HTMLParser):
    def __init__(self, url: str) -> None:
        super().__init__()
        self.lines: list[str] = []
        self._url = url
        self._line: list[str] = []
        self._unseen = self._preformatted = 0  # how deep inside such elements
        self._link = ""

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in _BLOCKS:
            self.end_line()
        elif tag in _CELLS and "".join(self._line[-3:]).strip():
            self.handle_data(" | ")
        elif tag == "a":
            self._link = dict(attrs).get("href") or ""
        self._unseen += tag in _UNSEEN
        self._preformatted += tag == "pre"

    def handle_endtag(self, tag: str) -> None:
        if tag in _BLOCKS:
            self.end_line()
        elif tag == "a":
            self._show_link()
        self._unseen = max(self._unseen - (tag in _UNSEEN), 0)
        self._preformatted = max(self._preformatted - (tag == "pre"), 0)

    def handle_data(self, data: str) -> None:
        if not self._unseen:
            self._line.append(data)

    def end_line(self) -> None:
        text, self._line = "".join(self._line), []
        if text.strip():
            self.lines.append(text.strip("\r\n") if self._preformatted else " ".join(text.split()))

    def _show_link(self) -> None:
        """Adds the link's whole URL, so that it can be fetched, except in a code listing."""
        link, self._link = self._link.strip(), ""
        if link and not link.startswith("#") and not self._preformatted:
            with suppress(ValueError):  # not a URL at all
                if re.match("https?:", target := urljoin(self._url, link)):
                    self.handle_data(f" ({target})")

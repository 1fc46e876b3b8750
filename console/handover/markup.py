"""Markdown in which foreign text stays text: it can make no link, image, tag or heading, and close no fence."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ...store.text import count, shorten
from ..format.text import inert, inert_line

_SIMPLE_CODE = re.compile(r"(?<![\\`])`[^`]+`(?!`)")
_MARKUP = re.compile(r"[`*<\[\]\\|~&@]|(?<![^\W_])_|^[#>+=-]|^\d+[.)]|//|www\.", re.IGNORECASE)


def prose(text: str, limit: int = 600) -> str:
    """On one line and word for word. If Markdown could read more into it than code spans, all of it is set as code."""
    line = inert_line(shorten(text, limit))
    return code(line) if _MARKUP.search(_SIMPLE_CODE.sub(" ", line)) else line


def code(text: str) -> str:
    line = inert_line(text) or " "
    fence, pad = _fence(line, 1), " " * ("`" in line)
    return f"{fence}{pad}{line}{pad}{fence}"


def block(text: str, most_lines: int, *, tail: bool = False, longest_line: int = 240) -> str:
    lines = [line[:longest_line] + "…" * (len(line) > longest_line) for line in inert(text).strip("\n").split("\n")]
    more = [f"[{count(len(lines) - most_lines, 'more line')}]"] if len(lines) > most_lines else []
    return whole_block("\n".join([*more, *lines[-most_lines:]] if tail else [*lines[:most_lines], *more]))


def whole_block(text: str) -> str:
    fence = _fence(text, 3)
    return f"{fence}\n{inert(text).strip(chr(10))}\n{fence}"


def bullets(items: Sequence[str], most: int, *, latest: bool = False) -> str:
    """The first items or the latest, and how many are left out. The items are Markdown already."""
    rest = len(items) - most
    if rest > 0:
        items = [f"{rest:,} earlier", *items[-most:]] if latest else [*items[:most], f"and {rest:,} more"]
    return "\n".join(f"- {item}" for item in items)


def titled(title: str, body: str) -> str:
    return body and f"{title}\n{body}"


def _fence(text: str, shortest: int) -> str:
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", text))])

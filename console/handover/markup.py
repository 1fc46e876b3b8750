"""Markdown in which foreign text stays text: it can make no link, image, tag or heading, and close no fence."""

import re
from collections.abc import Sequence

from ...store.text import count, shorten
from ..format.text import inert, inert_line

_SIMPLE_CODE = re.compile(r"(?<![\\`])`[^`]+`(?!`)")
_MARKUP = re.compile(r"[`*<\[\]\\|~&@]|(?<![^\W_])_|^[#>+=-]|^\d+[.)]|//|www\.", re.IGNORECASE)


def prose(text: str, limit: int = 600) -> str:
    """Sets a text on one line. If it has any Markdown besides code spans, all of it is set as code."""
    line = inert_line(shorten(text, limit))
    return code(line) if _MARKUP.search(_SIMPLE_CODE.sub(" ", line)) else line


def code(text: str) -> str:
    line = inert_line(text) or " "
    fence = _fence(line, 1)
    pad = " " if "`" in line else ""
    return f"{fence}{pad}{line}{pad}{fence}"


def block(text: str, most_lines: int, *, tail: bool = False, longest_line: int = 240) -> str:
    lines = inert(text).strip("\n").split("\n")
    lines = [f"{line[:longest_line]}…" if len(line) > longest_line else line for line in lines]
    if len(lines) > most_lines:
        more = f"[{count(len(lines) - most_lines, 'more line')}]"
        lines = [more, *lines[-most_lines:]] if tail else [*lines[:most_lines], more]
    return whole_block("\n".join(lines))


def whole_block(text: str) -> str:
    fence = _fence(text, 3)
    return f"{fence}\n{inert(text).strip(chr(10))}\n{fence}"


def short_block(text: str) -> str:
    lines = min(text.strip("\n").count("\n") + 1, 12)
    return block(text, lines, longest_line=max(1_000 // lines, 160))


def is_long(text: str) -> bool:
    return short_block(text) != whole_block(text)


def bullets(items: Sequence[str], most: int, *, latest: bool = False) -> str:
    """The first items or the latest, and how many are left out. The items are Markdown already."""
    rest = len(items) - most
    if rest > 0:
        items = [f"{rest:,} earlier", *items[-most:]] if latest else [*items[:most], f"and {rest:,} more"]
    return "\n".join(f"- {item}" for item in items)


def titled(title: str, body: str) -> str:
    return body and f"{title}\n{body}"


def paragraphs(*parts: object) -> str:
    return "\n\n".join(str(part) for part in parts if part)


def _fence(text: str, shortest: int) -> str:
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", text))])

"""Keeping text short and plain."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, cast

LONGEST_LINE = 2_000  # characters; a longer one is data, such as a notebook's plot, and would crowd out the rest
REDACTED = "[redacted]"

# Colours and cursor moves; titles and links; and the switches of character set with which terminfo resets a colour.
_ESCAPE = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\a\x1b\n]*(\a|\x1b\\)|[ -/]+[0-~]|[78=>cM])\x0f?")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def without_escapes(text: str) -> str:
    """A program's output without the codes that were meant for a terminal."""
    return _ESCAPE.sub("", text)


def without_controls(text: str) -> str:
    """A text with no escape code, and no control character except tabs and newlines."""
    return _CONTROL.sub("", without_escapes(text))


def clip(text: str, limit: int, hint: str = "") -> str:
    """The head and tail of a long text, with a line between them that says how much is left out."""
    if len(text) <= limit:
        return text
    if "\n" in text.strip():
        text = shorten_lines(text, hint)
    if len(text) <= limit:
        return text
    half = limit // 2
    return f"{text[:half]}\n[… {len(text) - 2 * half:,} characters left out{hint} …]\n{text[-half:]}"


def shorten_lines(text: str, hint: str = "") -> str:
    """The text with only the head and tail of each very long line."""
    lines = text.split("\n")
    for number, line in enumerate(lines):
        if len(line) > LONGEST_LINE:
            kept = LONGEST_LINE // 8
            lines[number] = f"{line[:kept]}[… {len(line) - 2 * kept:,} characters left out{hint} …]{line[-kept:]}"
    return "\n".join(lines)


def shorten(text: str, limit: int = 100) -> str:
    """The start of a text, on one line."""
    line = " ".join(text[: limit * 8].split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def some(names: Sequence[str], limit: int = 5, *, total: int = 0) -> str:
    """The first few names, and how many more there are. Give the `total` if the names are only a sample."""
    shown = ", ".join(names[:limit])
    rest = max(total, len(names)) - limit
    return f"{shown} and {rest:,} more" if rest > 0 else shown


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)


def titled(title: str, lines: Sequence[str]) -> str:
    """A list under its title, or nothing if the list is empty."""
    return f"{title}\n{bullets(lines)}" if lines else ""


def paragraphs(parts: Iterable[str]) -> str:
    return "\n\n".join(part for part in parts if part)


def map_text(value: Any, change: Callable[[str], str]) -> Any:
    """A JSON value with each of its strings changed, keys included."""
    match value:
        case str():
            return change(value)
        case dict():
            items = cast(dict[Any, Any], value).items()
            return {map_text(key, change): map_text(item, change) for key, item in items}
        case list() | tuple():
            return [map_text(item, change) for item in cast(list[Any], value)]
    return value

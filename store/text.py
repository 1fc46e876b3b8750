"""Keeping text short."""

from __future__ import annotations

from collections.abc import Sequence


def clip(text: str, limit: int, hint: str = "") -> str:
    """The head and tail of a long text, with a line between them that says how much is left out."""
    if len(text) <= limit:
        return text
    half = limit // 2
    return f"{text[:half]}\n[… {len(text) - 2 * half:,} characters left out{hint} …]\n{text[-half:]}"


def shorten(text: str, limit: int = 100) -> str:
    """The start of a text, on one line."""
    line = " ".join(text[: limit * 8].split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def some(names: Sequence[str], limit: int = 5) -> str:
    """The first few names, and how many more there are."""
    more = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + more


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"

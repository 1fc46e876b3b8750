"""Gitignore-style patterns for paths in a workspace: what they match. It touches no disk, so the policy can use it."""

from __future__ import annotations

import re
import warnings
from collections.abc import Iterable
from contextlib import suppress
from itertools import product
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pathspec import Pattern

MOST_MIXED_PARTS = 6  # parts of one pattern whose brackets are each read both ways


class PathPatterns:
    """Patterns as in `.gitignore`, of which the last that matches a path decides.

    Brackets are read both as a character class and as themselves, since `app/[lang]/` is a common kind of folder.
    """

    def __init__(self, patterns: Iterable[str]) -> None:
        self._last_first = [reading for pattern in patterns for reading in readings_of(pattern)][::-1]

    def matches(self, path: str) -> bool:
        path = path.replace("\n", "\0")  # pathspec's wildcards stop at a line break, and git's do not
        return next((bool(pattern.include) for pattern in self._last_first if pattern.match_file(path)), False)


def readings_of(pattern: str) -> list[Pattern]:
    """The valid ways to read a pattern."""
    from pathspec import PathSpec

    parts = pattern.split("/")
    literal = [re.sub(r"(?<!\\)[\[\]]", r"\\\g<0>", part) for part in parts]
    choices = [dict.fromkeys(pair) for pair in zip(parts, literal, strict=True)]
    is_small = sum(len(choice) > 1 for choice in choices) <= MOST_MIXED_PARTS
    readings: list[Pattern] = []
    for chosen in product(*choices) if is_small else (parts, literal):
        with suppress(ValueError, re.error), warnings.catch_warnings(action="ignore"):  # as for [user-id] and [[...a]]
            readings += PathSpec.from_lines("gitignore", ["/".join(chosen)]).patterns
    return [reading for reading in readings if reading.include is not None]

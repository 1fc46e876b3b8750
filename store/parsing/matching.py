"""Gitignore-style patterns for paths in a workspace: how people type them, and what they match."""

from __future__ import annotations

import posixpath
import re
import warnings
from collections.abc import Iterable
from contextlib import suppress
from itertools import product
from typing import TYPE_CHECKING

from ..errors import UserError
from ..text import shorten

if TYPE_CHECKING:
    from pathspec import Pattern

MOST_MIXED_PARTS = 6  # parts of one pattern whose brackets are each read both ways


class PathPatterns:
    """Patterns as in `.gitignore`, of which the last that matches a path decides.

    Brackets are read both as a character class and as themselves, since `app/[lang]/` is a common kind of folder.
    """

    def __init__(self, patterns: Iterable[str]) -> None:
        self._last_first = [reading for pattern in patterns for reading in _readings_of(pattern)][::-1]

    def matches(self, path: str) -> bool:
        path = path.replace("\n", "\0")  # pathspec's wildcards stop at a line break, and git's do not
        return next((bool(pattern.include) for pattern in self._last_first if pattern.match_file(path)), False)


def _readings_of(pattern: str) -> list[Pattern]:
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


def rooted(patterns: Iterable[str], workspace: str) -> tuple[str, ...]:
    """Replaces a leading ./ or the workspace's whole path with the slash that marks the root in a pattern."""
    root = re.compile(rf"^(!?)(?:\.|{re.escape(workspace)})(?:/+|$)(.*)")
    from_root = (root.sub(lambda found: f"{found[1]}/{found[2] or '**'}", pattern.strip()) for pattern in patterns)
    return tuple(_with_real_names_escaped(pattern, workspace) for pattern in from_root)


def _with_real_names_escaped(pattern: str, workspace: str) -> str:
    """Where a pattern starts with a path that exists, its braces, backslashes and leading ! or # are plain text."""
    parts = pattern.split("/")
    real = 0
    while real < len(parts) and posixpath.lexists("/".join([workspace, *parts[: real + 1]])):
        real += 1
    special = r"^[!#]|[\\,]"  # an escaped comma is enough to make its braces plain
    existing = "/".join(parts[:real])
    return re.sub(special, r"\\\g<0>", existing) + pattern[len(existing) :]


def check_patterns(where: str, patterns: Iterable[str]) -> None:
    for pattern in patterns:
        if remedy := _remedy(pattern):
            raise UserError(f"{where}: `{shorten(pattern)}` would match nothing; {remedy}")


def _remedy(pattern: str) -> str | None:
    pattern = re.sub(r"\\[\\,]", "_", pattern)
    if re.search(r"(^|/)\.\.?(/|$)|^~/", pattern):
        return "a pattern names paths inside the workspace, from its root"
    if re.search(r"\\\w|\w\\\*\*?(\.|\\|$)", pattern):
        return "separate folders with /, not a backslash"
    if re.search(r"\{[^{}]*,[^{}]*\}|\*[^,]*,[^,]*\*", pattern):
        return "braces and commas are not expanded, so give each pattern by itself"
    return None if _readings_of(pattern) else "write a gitignore pattern such as src/**/*.py"

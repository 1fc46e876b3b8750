"""Gitignore-style patterns for paths in a workspace, as people type them."""

from __future__ import annotations

import re
from collections.abc import Iterable

from ..errors import UserError
from ..text import shorten


def rooted(patterns: Iterable[str], workspace: str) -> tuple[str, ...]:
    """A pattern marks the workspace's root with a slash, where a shell's user writes ./ or the whole path."""
    root = re.compile(rf"^(!?)(?:\.|{re.escape(workspace)})(?:/+|$)(.*)")
    return tuple(root.sub(lambda found: f"{found[1]}/{found[2] or '**'}", pattern.strip()) for pattern in patterns)


def check_patterns(where: str, patterns: Iterable[str]) -> None:
    for pattern in patterns:
        if remedy := _remedy(pattern):
            raise UserError(f"{where}: `{shorten(pattern)}` would match nothing; {remedy}")


def _remedy(pattern: str) -> str | None:
    from pathspec import GitIgnoreSpec

    if re.search(r"(^|/)\.\.?(/|$)|^~/", pattern):
        return "a pattern names paths inside the workspace, from its root"
    if re.search(r"\\\w|\w\\\*\*?(\.|\\|$)", pattern):
        return "separate folders with /, not a backslash"
    if re.search(r"\{[^{}]*,[^{}]*\}|\*[^,]*,[^,]*\*", pattern):
        return "braces and commas are not expanded, so give each pattern by itself"
    try:
        if any(line.include is not None for line in GitIgnoreSpec.from_lines([pattern]).patterns):
            return None
    except (ValueError, re.error):
        pass
    return "write a gitignore pattern such as src/**/*.py"

"""Path patterns as people type them: anchoring them in the workspace, and refusing those that match nothing."""

import os
import re
from collections.abc import Iterable

from ...store.errors import UserError
from ...store.text import shorten
from ..paths import readings_of


def rooted(patterns: Iterable[str], workspace: str) -> tuple[str, ...]:
    """Replaces a leading ./ or the workspace's whole path with the slash that marks the root in a pattern."""
    root = re.compile(rf"^(!?)(?:\.|{re.escape(workspace)})(?:/+|$)(.*)")
    from_root = (root.sub(lambda found: f"{found[1]}/{found[2] or '**'}", pattern.strip()) for pattern in patterns)
    return tuple(_with_real_names_escaped(pattern, workspace) for pattern in from_root)


def _with_real_names_escaped(pattern: str, workspace: str) -> str:
    """Where a pattern starts with a path that exists, its braces, backslashes and leading ! or # are plain text."""
    parts = pattern.split("/")
    real = 0
    while real < len(parts) and os.path.lexists("/".join([workspace, *parts[: real + 1]])):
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
    return None if readings_of(pattern) else "write a gitignore pattern such as src/**/*.py"

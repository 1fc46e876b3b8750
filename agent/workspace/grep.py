"""Finds a pattern in the workspace's policed files, which leaves out secrets, dependencies and caches."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from pathspec import GitIgnoreSpec

from ...store.text import brief
from .files import Workspace

LARGEST_SEARCHED = 32 << 20


def grep(workspace: Workspace, pattern: re.Pattern[str], globs: Sequence[str]) -> Iterator[str]:
    """A `path:line: text` for each line on which a match starts."""
    wanted = GitIgnoreSpec.from_lines(globs or ["**"])
    for name in workspace.snapshots.paths(workspace.latest.tree):
        path = workspace.root / name
        if not wanted.match_file(name) or ".git" in name.split("/") or path.is_symlink() or not path.is_file():
            continue
        text = path.read_text(encoding="utf-8", errors="replace") if path.stat().st_size <= LARGEST_SEARCHED else "\0"
        line, counted, line_end = 1, 0, -1
        for match in () if "\0" in text[:8000] else pattern.finditer(text):
            if match.start() > line_end:
                line, counted = line + text.count("\n", counted, match.start()), match.start()
                line_end = end if (end := text.find("\n", counted)) >= 0 else len(text)
                line_start = text.rfind("\n", 0, counted) + 1
                yield f"{name}:{line}: {brief(text[line_start:line_end], 200)}"

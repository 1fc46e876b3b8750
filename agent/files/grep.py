"""Finds a pattern in the workspace's policed files, which leaves out secrets, dependencies and caches."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from ...store.parsing.matching import PathPatterns
from ...store.text import shorten
from .workspace import Workspace

LARGEST_SEARCHED = 32 << 20


def grep(
    workspace: Workspace,
    pattern: re.Pattern[str],
    globs: Sequence[str],
    tree: str = "",
    find: Callable[[Path], Path] = Path,
) -> Iterator[str]:
    """A `path:line: text` for each line on which a match starts. A check gives its own `tree` and way to `find`."""
    wanted = PathPatterns(globs or ["**"])
    secrets = {os.path.realpath(workspace.root / name) for name in workspace.latest.secrets}  # one may be a symlink
    for name, node in workspace.snapshots.files(tree or workspace.state.tree):
        path = workspace.root / name
        if wanted.matches(name) and not node.is_link and ".git" not in name.split("/") and str(path) not in secrets:
            yield from (
                f"{name}:{number}: {shorten(line, 200)}" for number, line in _matching_lines(find(path), pattern)
            )


def _matching_lines(path: Path, pattern: re.Pattern[str]) -> Iterator[tuple[int, str]]:
    if not path.is_file() or path.stat().st_size > LARGEST_SEARCHED:
        return
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    number, counted, line_end = 1, 0, -1
    for match in () if "\0" in text[:8000] else pattern.finditer(text):
        if match.start() > line_end:
            number, counted = number + text.count("\n", counted, match.start()), match.start()
            line_end = end if (end := text.find("\n", counted)) >= 0 else len(text)
            yield number, text[text.rfind("\n", 0, counted) + 1 : line_end]

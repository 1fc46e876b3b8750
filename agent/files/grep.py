"""Finds a pattern in a tree's snapshotted files, which leaves out secrets, dependencies and caches."""

import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from ...store.text import shorten
from ..paths import PathPatterns
from .tree import Tree

LARGEST_SEARCHED = 32 << 20


def grep(tree: Tree, pattern: re.Pattern[str], globs: Sequence[str], redact: Callable[[str], str]) -> Iterator[str]:
    """A `path:line: text` for each line on which a match starts."""
    wanted = PathPatterns(globs or ["**"])
    for name, node in tree.project.snapshots.files(tree.current):
        if wanted.matches(name) and not node.is_link:
            for number, line in _matching_lines(tree.root / name, pattern):
                yield f"{name}:{number}: {shorten(redact(line), 200)}"


def _matching_lines(path: Path, pattern: re.Pattern[str]) -> Iterator[tuple[int, str]]:
    if not path.is_file() or path.stat().st_size > LARGEST_SEARCHED:
        return
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text[:8000]:
        return
    number = 1
    counted_to = 0
    line_end = -1
    for match in pattern.finditer(text):
        if match.start() <= line_end:
            continue
        number += text.count("\n", counted_to, match.start())
        counted_to = match.start()
        line_end = text.find("\n", counted_to)
        if line_end < 0:
            line_end = len(text)
        yield number, text[text.rfind("\n", 0, counted_to) + 1 : line_end]

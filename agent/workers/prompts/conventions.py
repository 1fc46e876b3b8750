"""The project's own instructions for coding agents, as a section of the built-in worker's system prompt."""

import posixpath
from collections.abc import Iterator
from pathlib import Path

from ....store.text import clip, some
from ...files.snapshots import Snapshots

NAMES = ("AGENTS.md", "CLAUDE.md")
LONGEST_FILE = 16_000
_HEADING = """\
# The project's conventions
The developer keeps these for whoever works on the project. Follow them, except where they differ from the goal or \
from what is allowed."""


def conventions(snapshots: Snapshots, start: str, root: Path) -> str:
    """The section, from the files as they were at the start, so that the worker cannot rewrite its instructions."""
    files = [*_above(root), *((name, _text_in(snapshots, start, name)) for name in NAMES)]
    names: dict[str, str] = {}  # by their text, since CLAUDE.md is often a copy of AGENTS.md
    for name, text in files:
        if text.strip():
            names.setdefault(text.strip(), name)
    parts = [
        f"<file name={name!r}>\n{clip(text, LONGEST_FILE, '; read the file for the rest')}\n</file>"
        for text, name in names.items()
    ]
    nested = [path for path in snapshots.paths(start) if "/" in path and posixpath.basename(path) in NAMES]
    if nested:
        parts.append(f"Before you work in the folder of one of these, read it: {some(nested, 20)}.")
    return "\n\n".join([_HEADING, *parts]) if parts else ""


def _text_in(snapshots: Snapshots, tree: str, path: str) -> str:
    """A file's text. A link is followed only within the snapshot, so it cannot lead to a secret."""
    node = snapshots.find(tree, path)
    if node and node.is_link:
        target = b"".join(snapshots.lines(node) or ()).decode(errors="replace")
        node = snapshots.find(tree, posixpath.normpath(target))
    lines = snapshots.lines(node) if node and not node.is_link else None
    return b"\n".join(lines or ()).decode("utf-8-sig", errors="replace")


def _above(root: Path) -> Iterator[tuple[str, str]]:
    """Where the workspace is one folder of a repository: the files from the repository's top down to it."""
    folders = [root, *root.parents]
    depth = next((depth for depth, folder in enumerate(folders) if (folder / ".git").exists()), 0)
    for up in range(depth, 0, -1):
        for file in (folders[up] / name for name in NAMES):
            if file.is_file() and not file.is_symlink():
                with file.open(encoding="utf-8-sig", errors="replace") as text:
                    yield "../" * up + file.name, text.read(8 * LONGEST_FILE)

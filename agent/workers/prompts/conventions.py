"""The project's own instructions for agents, in AGENTS.md and CLAUDE.md."""

import posixpath
import re
from collections.abc import Iterator
from pathlib import Path

from ....store.git import folders_up_to_repository
from ....store.text import clip, some
from ...files.project import Project
from ...files.snapshots import Snapshots

CONVENTION_FILES = ("AGENTS.md", "CLAUDE.md")
LONGEST_FILE = 16_000

CONVENTIONS = """\
# The project's conventions
The developer keeps these for whoever works on the project. Follow them, except where they differ from the goal or \
from what is allowed."""


def conventions(project: Project, start: str, loaded: str | None = None) -> str:
    """The instructions as they were at the start, so that the worker cannot rewrite them.

    Files named `loaded` are left out, with their copies and what they import: the worker reads those by itself.
    """
    snapshots = project.snapshots
    above = _captured_above(project) if project.point else _above(project.workspace)
    files = [*above, *((name, _text_in(snapshots, start, name)) for name in CONVENTION_FILES)]
    names: dict[str, str] = {}  # by their text, since CLAUDE.md is often a copy of AGENTS.md
    known = _loaded_texts(dict(files), loaded)
    for name, text in files:
        if text.strip() and text.strip() not in known:
            names.setdefault(text.strip(), name)
    parts = [
        f"<file name={name!r}>\n{clip(text, LONGEST_FILE, '; read the file for the rest')}\n</file>"
        for text, name in names.items()
    ]
    nested = [path for path in snapshots.paths(start) if "/" in path and posixpath.basename(path) in CONVENTION_FILES]
    if nested:
        parts.append(f"Before you work in the folder of one of these, read it: {some(nested, 20)}.")
    return "\n\n".join(parts)


def _loaded_texts(files: dict[str, str], loaded: str | None) -> set[str]:
    names = [name for name in files if posixpath.basename(name) == loaded]
    imported = [
        name.replace("CLAUDE.md", "AGENTS.md") for name in names if re.search(r"(?<!\S)@(\./)?AGENTS\.md", files[name])
    ]
    return {files.get(name, "").strip() for name in (*names, *imported)}


def _text_in(snapshots: Snapshots, tree: str, path: str) -> str:
    """A file's text. A link is followed only within the snapshot, so it cannot lead to a secret."""
    node = snapshots.find(tree, path)
    if node and node.is_link:
        target = b"".join(snapshots.lines(node) or ()).decode(errors="replace")
        node = snapshots.find(tree, posixpath.normpath(target))
    lines = snapshots.lines(node) if node and not node.is_link else None
    return b"\n".join(lines or ()).decode("utf-8-sig", errors="replace")


def _captured_above(project: Project) -> Iterator[tuple[str, str]]:
    """As `_above`, for a run on a branch, which has captured the whole repository."""
    files = project.captured.files
    folders = project.prefix.split("/")[:-1]
    for depth in range(len(folders)):
        for name in CONVENTION_FILES:
            path = "/".join([*folders[:depth], name])
            node = project.snapshots.find(files, path)
            if node and not node.is_link:
                yield "../" * (len(folders) - depth) + name, _text_in(project.snapshots, files, path)


def _above(root: Path) -> Iterator[tuple[str, str]]:
    """Where the workspace is one folder of a repository: the files from the repository's top down to it."""
    folders = folders_up_to_repository(root)
    for up in range(len(folders) - 1, 0, -1):
        for file in (folders[up] / name for name in CONVENTION_FILES):
            if file.is_file() and not file.is_symlink():
                with file.open(encoding="utf-8-sig", errors="replace") as text:
                    yield "../" * up + file.name, text.read(8 * LONGEST_FILE)

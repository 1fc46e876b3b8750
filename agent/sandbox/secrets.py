"""Lends a command the secrets that it was granted, and keeps their text out of what it prints.

At all other times a tree has empty files in their place.
"""

from __future__ import annotations

import os
import re
from collections.abc import Generator, Iterable
from contextlib import contextmanager
from pathlib import Path

from ...store.goal.contract import Goal, Permissions
from ..files.disk import is_reachable, write_atomically
from ..files.path_classes import is_secret
from ..files.project import Project
from ..files.tree import Tree
from .view import Role

_VALUE = re.compile(r"""=\s*["']?([^\s"']{8,})""")
_HARMLESS = {"localhost", "127.0.0.1", "development", "production"}  # to hide these would garble ordinary output


@contextmanager
def lent_secrets(tree: Tree, goal: Goal, permissions: Permissions, role: Role) -> Generator[list[Path]]:
    """Fills the granted secrets during the block, and gives the user's own files."""
    project = tree.project
    _empty(tree, _granted(project, *goal.success_evidence, *goal.tools))  # in case a crash left one filled
    if role != "worker":
        _empty(tree, tree.latest.secrets)  # the worker must not choose the settings of a check or a tool
    lent = {name: _read(project.checkout / name) for name in _granted(project, permissions) if _is_plain(tree, name)}
    try:
        for name, data in lent.items():
            write_atomically(tree.top / name, [data], 0o600)
        yield [project.checkout / name for name in lent]
    finally:
        if not project.point:
            _hand_back(tree, _granted(project, Permissions(writes=permissions.writes)), lent)
        _empty(tree, lent)


def redacted(output: str, secrets: Iterable[Path]) -> str:
    """The output without the settings in these files, or their longer values."""
    texts = [_read(path).decode(errors="replace") for path in secrets]
    lines = {line.strip() for text in texts for line in text.splitlines() if re.match(r"[\w\s]+=\s*\S", line)}
    values = {value for line in lines for value in _VALUE.findall(line)} - _HARMLESS
    for secret in sorted(lines | values, key=len, reverse=True):
        output = output.replace(secret, "[redacted]")
    return output


def _granted(project: Project, *granted: Permissions) -> set[str]:
    """The secrets that these permissions name, from the top of the project."""
    paths = {Path(os.path.realpath(path)) for each in granted for path in (*each.reads, *each.writes)}
    names = {str(path.relative_to(project.checkout)) for path in paths if path.is_relative_to(project.checkout)}
    return {name for name in names if name in project.layout.secrets or is_secret(Path(name).name)}


def _hand_back(tree: Tree, names: set[str], lent: dict[str, bytes]) -> None:
    """Writes to the user's own secret what a command that `writes` it has put there."""
    for name in names & lent.keys():
        users = tree.project.checkout / name
        data = _read(tree.top / name) if _is_plain(tree, name) else lent[name]
        if data != lent[name] and _read(users) == lent[name]:
            write_atomically(users, [data], users.stat().st_mode if users.exists() else 0o600)


def _empty(tree: Tree, names: Iterable[str]) -> None:
    for name in names:
        if _is_plain(tree, name) and _read(tree.top / name):
            write_atomically(tree.top / name, [], 0o600)


def _is_plain(tree: Tree, name: str) -> bool:
    """Whether a file can be written there. A command may have put a link or a folder in its place."""
    path = tree.top / name
    is_file_or_absent = not path.is_symlink() and (path.is_file() or not path.exists())
    return is_reachable(tree.top, name) and path.parent.is_dir() and is_file_or_absent


def _read(path: Path) -> bytes:
    is_readable = os.access(path, os.R_OK) and path.is_file()  # some secret stores serve .env through a pipe
    return path.read_bytes() if is_readable else b""

"""What one command may see of the file system."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from ...store.goal.contract import Goal, Reach
from ...store.records import Layout
from ..workspace.path_classes import is_within
from .toolchains import SYSTEM


@dataclass
class View:
    """Only bubblewrap can honour `sealed`, `discarded` and `masked`."""

    workspace: Path
    tmp: Path
    home: Path
    network: bool = False
    read: list[Path] = field(default_factory=list[Path])
    write: list[Path] = field(default_factory=list[Path])
    sealed: list[Path] = field(default_factory=list[Path])  # read-only, though inside the workspace
    discarded: list[Path] = field(default_factory=list[Path])  # writes seem to work, and are thrown away
    masked: list[Path] = field(default_factory=list[Path])  # seen as empty

    def grant(self, goal: Goal, reach: Reach, layout: Layout) -> None:
        """Adds what the goal allows every command, and what this one may reach besides."""
        root = self.workspace
        self.network = reach.network
        self.read += [path for path in map(Path, (*goal.allow.read, *reach.reads)) if not path.is_relative_to(root)]
        dependencies = [root / name for name in layout.dependencies]
        # In the workspace, the worker may have put a symlink where the goal meant a folder.
        self.write += [
            path
            for path in map(Path, reach.writes)
            if not path.is_relative_to(root) or path in dependencies or os.path.realpath(path) == str(path)
        ]
        bulk = [root / name for name in layout.bulk]
        self.sealed = _real([root / name for name in layout.repositories] + [p for p in bulk if p not in self.write])
        self.discarded = _real(path for path in dependencies if path not in self.write)

    def mask(self, paths: Iterable[Path], reach: Reach) -> None:
        """Hides those that the command could otherwise read, unless it was given them."""
        given = {os.path.realpath(path) for path in (*reach.reads, *reach.writes)}
        visible = (*map(str, (self.workspace, *self.read, *self.write)), *SYSTEM)
        wanted = {os.path.realpath(path) for path in paths} - given - set(visible)
        self.masked += _real(Path(path) for path in sorted(wanted) if is_within(path, visible))


def _real(paths: Iterable[Path]) -> list[Path]:
    return [path for path in paths if os.path.lexists(path) and not path.is_symlink()]

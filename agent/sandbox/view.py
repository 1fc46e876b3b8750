"""What one command may see of the file system."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ...store.goal.contract import Goal, Permissions
from ...store.records import Layout
from ..files.location import IN_PLACE, Location
from ..files.path_classes import is_secret, is_within
from .layers import Stack
from .toolchains import SYSTEM

if TYPE_CHECKING:
    from .network.access import HostAccess


class Bind(NamedTuple):
    """A folder that is shown in the place of another."""

    at: Path
    source: Path
    is_writable: bool


@dataclass
class View:
    """A command's paths. Only bubblewrap honours `unwritable`, `stacks`, `binds` and `masked`."""

    workspace: Path
    tmp: Path
    home: Path
    location: Location = IN_PLACE
    tmp_lasts: bool = False  # it is the worker's, and later commands see it too
    network: bool = False
    hosts: HostAccess | None = None
    read: list[Path] = field(default_factory=list[Path])
    write: list[Path] = field(default_factory=list[Path])
    unwritable: list[Path] = field(default_factory=list[Path])  # though inside the workspace
    dependencies: list[Path] = field(default_factory=list[Path])  # each is to be made read-only or given a stack
    stacks: list[Stack] = field(default_factory=list[Stack])
    binds: list[Bind] = field(default_factory=list[Bind])
    masked: list[Path] = field(default_factory=list[Path])  # seen as empty
    _unsnapshotted: set[Path] = field(default_factory=set[Path], init=False)

    def grant(self, goal: Goal, reach: Permissions, layout: Layout) -> None:
        """Adds what the goal allows every command, and what this one may reach besides."""
        root = self.workspace
        self.network = reach.network
        self.read += [path for path in self._in_copy(*goal.allow.read, *reach.reads) if not path.is_relative_to(root)]
        dependencies = [root / name for name in layout.dependencies]
        # In the workspace, the worker may have put a symlink where the goal meant a folder.
        self.write += [
            path
            for path in self._in_copy(*reach.writes)
            if not path.is_relative_to(root) or path in dependencies or os.path.realpath(path) == str(path)
            if not self.location.is_borrowed(path)
        ]
        large_ignored = [root / name for name in layout.large_ignored]
        self._unsnapshotted = {
            path
            for path in self.write
            if is_secret(path.name) or not {*dependencies, *large_ignored}.isdisjoint([path, *path.parents])
        }
        self.unwritable = _real(
            [root / name for name in layout.repositories] + [p for p in large_ignored if p not in self.write]
        )
        self.dependencies = _real(path for path in dependencies if path not in self.write)

    def show_repository(self, dependencies: list[Path]) -> None:
        """On a branch, adds the rest of the copy, and what the checkout lends it. None of it can be changed."""
        location = self.location
        self.read += [location.objects, *([location.copy] if location.copy != self.workspace else [])]
        self.read += _alternates(location.objects)
        if not location.mounted:
            self.read = [location.source(path) for path in (*self.read, *location.borrowed)]
            return
        self.dependencies = sorted({*self.dependencies, *(path for path in dependencies if path in location.borrowed)})
        self.unwritable = sorted(
            {*self.unwritable, *(path for path in location.borrowed if path not in self.dependencies)}
        )

    def lay_over_workspace(self, stack: Stack) -> None:
        """Sends the command's writes to a stack, except those to paths that it was granted and no snapshot holds."""
        self.stacks.append(stack)
        self.write = [path for path in self.write if not path.is_relative_to(stack.at) or path in self._unsnapshotted]

    def mask(self, paths: Iterable[Path], reach: Permissions) -> None:
        """Hides the paths that the command could otherwise read, unless `reach` gives it them."""
        given = {os.path.realpath(path) for path in self._in_copy(*reach.reads, *reach.writes)}
        visible = (*map(str, (self.workspace, *self.read, *self.write)), *SYSTEM)
        wanted = {str(self.location.in_copy(Path(os.path.realpath(path)))) for path in paths} - given - set(visible)
        self.masked += _real(Path(path) for path in sorted(wanted) if is_within(path, visible))

    def _in_copy(self, *paths: str) -> list[Path]:
        return [self.location.in_copy(Path(path)) for path in paths]


def _alternates(objects: Path) -> list[Path]:
    """The object folders that a repository made with `git clone --shared` or `--reference` uses besides its own."""
    listed = objects / "info/alternates"
    return [Path(line) for line in listed.read_text().splitlines() if line.startswith("/")] if listed.is_file() else []


def _real(paths: Iterable[Path]) -> list[Path]:
    return [path for path in paths if os.path.lexists(path) and not path.is_symlink()]

"""What one command may see of the file system, and the interface of the sandboxes that hold it to that."""

from __future__ import annotations

import os
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol

from ..files.tree import Tree
from ..interrupts import Interrupts
from .confined import Confined
from .layers import Stack
from .limits import LimitWatcher
from .process import Finished

if TYPE_CHECKING:
    from .network.access import HostAccess

Role = Literal["worker", "tool", "check", "setup"]  # whose command it is


class Bind(NamedTuple):
    """A file or folder that is shown at a path, which may be its own."""

    at: Path
    source: Path
    is_writable: bool = False


@dataclass
class View:
    """Paths are as the command knows them. A sandbox without mounts is given no `stacks`, and masks only in `binds`."""

    workspace: Path
    tmp: Path
    home: Path
    tmp_lasts: bool = False  # it is the worker's, and later commands see it too
    network: bool = False
    hosts: HostAccess | None = None
    watcher: LimitWatcher | None = None
    read: list[Path] = field(default_factory=list[Path])
    write: list[Path] = field(default_factory=list[Path])
    binds: list[Bind] = field(default_factory=list[Bind])
    stacks: list[Stack] = field(default_factory=list[Stack])
    masked: list[Path] = field(default_factory=list[Path])  # seen as empty
    links: dict[Path, Path] = field(default_factory=dict[Path, Path])  # symlinks, made only where there are mounts

    @property
    def writable(self) -> list[Path]:
        """The folders on disk in which a command can write, besides `tmp`."""
        bound = [bind.source for bind in self.binds if bind.is_writable]
        return [*self.write, *bound, *(stack.writes.files for stack in self.stacks if stack.writes)]

    def link_aliases_of(self, checkout: Path, besides: Path) -> None:
        """A readable path that is another name for the user's folder would show it, so it leads to the tree."""
        for path in list(self.read):
            target = Path(os.path.realpath(path))
            if path != besides and target.is_relative_to(checkout):
                self.read.remove(path)
                if not any(path.is_relative_to(folder) for folder in (checkout, *self.read, *self.write)):
                    self.links[path] = target


class Location(NamedTuple):
    """Maps paths between the user's folder, a tree of it, and where commands see that tree. Others stay as they are."""

    checkout: Path
    top: Path
    seen_at: Path

    def in_tree(self, path: Path) -> Path:
        return self._moved(path, self.top)

    def in_checkout(self, path: Path) -> Path:
        return self._moved(path, self.checkout)

    def as_seen(self, path: Path) -> Path:
        return self._moved(path, self.seen_at)

    def _moved(self, path: Path, to: Path) -> Path:
        for folder in (self.top, self.checkout):
            if path.is_relative_to(folder):
                return to / path.relative_to(folder)
        return path


class Confinement(Protocol):
    """A sandbox with mounts (bubblewrap), or one without (Landlock, Seatbelt, or none at all)."""

    confines: bool  # a command reaches only the paths that it was granted
    mounts: bool  # a path can be hidden or shown at another place, and the network held to a list of hosts

    def can_discard(self, folder: Path) -> bool:
        """Whether a command can write in this folder and leave it as it was."""
        ...

    def can_layer(self, folder: Path) -> bool:
        """Whether what a command writes in this folder can be kept apart from it, on a layer."""
        ...

    def prepare(self, tree: Tree, borrowed: Collection[str]) -> None:
        """Makes a tree ready for a command. `borrowed` are the paths at which the user's own files are to show."""
        ...

    def run(self, view: View, argv: list[str], env: dict[str, str], seconds: float, interrupts: Interrupts) -> Finished:
        """Runs a command to its end."""
        ...

    def start(
        self, view: View, argv: list[str], env: dict[str, str], *, stdin: str = "", ports: Collection[int] = ()
    ) -> Confined:
        """Starts a program and returns at once. The caller gets a listener on each of these ports of its loopback."""
        ...

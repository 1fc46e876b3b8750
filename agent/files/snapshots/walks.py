"""The walks that make a snapshot. None follows a symlink or reads an ignore file."""

from __future__ import annotations

import os
import stat
import time
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple

from ....store.records import Layout
from ..path_classes import CACHE_FILES, CACHE_FOLDERS, is_secret, with_folders
from .limits import check_count, check_depth, check_size
from .overlay import is_opaque, is_whiteout
from .survey import is_dependency
from .trees import EMPTY_TREE, Node, Snapshots

_SECOND_NS = 1_000_000_000
_CLOCK_TICK_NS = 50_000_000
_GIT_CONTROLS = ("config", "hooks")  # what makes git run a program


@dataclass
class Scan:
    tree: str = EMPTY_TREE
    files: int = 0
    secrets: list[str] = field(default_factory=list[str])
    left_out: list[str] = field(default_factory=list[str])  # the topmost paths that are there and not in the tree
    empty_folders: list[str] = field(default_factory=list[str])  # they hold no file of the tree
    newest_ns: int = 0  # when the last was changed of the files that had to be read

    @property
    def bytecode(self) -> list[str]:
        return [path for path in self.left_out if path.rpartition("/")[2] == "__pycache__"]


class KnownFolder(NamedTuple):
    """What the last scan found in a folder. A file whose fingerprint is the same is not read again."""

    entries: dict[str, Node]
    fingerprints: dict[str, int]
    sha: str


_Listing = list[os.DirEntry[str]]
_UNSEEN = KnownFolder({}, {}, EMPTY_TREE)


class Scope(NamedTuple):
    """Which paths a snapshot holds. Those of `start` stay in view even where the layout leaves their folder out."""

    layout: Layout
    start: str = EMPTY_TREE
    git_is_read_only: bool = True
    may_install: bool = False  # a new dependency folder is then left out too


class Walk:
    """Looks at every file in scope."""

    def __init__(self, root: str, snapshots: Snapshots, known: dict[str, KnownFolder], scope: Scope) -> None:
        self.root, self.scan, layout = root, Scan(), scope.layout
        self.seen: dict[str, KnownFolder] = {}
        self._snapshots, self._known, self._start = snapshots, known, scope.start
        self._repositories, self._may_install = set(layout.repositories), scope.may_install
        self._left_out = {*layout.dependencies, *layout.caches, *layout.large_ignored}
        self._left_out |= self._repositories if scope.git_is_read_only else set()
        self._began = time.time_ns()

    def folder(self, prefix: str, held: dict[str, Node] | None = None) -> str:
        """Stores a folder and gives its id. With `held`, it is left out except for those entries of the start."""
        check_depth(prefix)
        known, listing = self._known.get(prefix, _UNSEEN), self._listing(prefix)
        entries = self._unvisited(prefix, listing)
        fingerprints: dict[str, int] = {}
        for entry in self._in_scope(prefix, listing, held):
            name = entry.name
            try:
                if entry.is_dir(follow_symlinks=False):
                    node = self._subfolder(name, prefix + name, held)
                elif not self._is_kept(entry, prefix + name):
                    self.scan.left_out.append(prefix + name)
                    continue
                else:
                    status = entry.stat(follow_symlinks=False)
                    fingerprint = hash((status.st_ctime_ns, status.st_mtime_ns, status.st_size, status.st_ino))
                    if known.fingerprints.get(name) == fingerprint:
                        entries[name], fingerprints[name] = known.entries[name], fingerprint
                        continue
                    self.scan.newest_ns = max(self.scan.newest_ns, status.st_ctime_ns)
                    if (node := self._file(entry.path, status)) and self._is_settled(status):
                        fingerprints[name] = fingerprint
            except FileNotFoundError:
                if os.path.lexists(entry.path):
                    raise
                continue  # deleted since the listing
            if node:
                entries[name] = node
        if (entries, fingerprints) != known[:2]:
            known = KnownFolder(entries, fingerprints, self._snapshots.put_tree(entries) if entries else EMPTY_TREE)
        self.seen[prefix] = known
        return known.sha

    def _listing(self, prefix: str) -> _Listing:
        with os.scandir(f"{self.root}/{prefix}") as listing:
            return list(listing)

    def _unvisited(self, prefix: str, listing: _Listing) -> dict[str, Node]:
        """The folder's entries that are known without a look."""
        return {}

    def _in_scope(self, prefix: str, listing: _Listing, held: dict[str, Node] | None) -> _Listing:
        if (wanted := _GIT_CONTROLS if prefix[:-1] in self._repositories else held) is not None:
            self.scan.left_out += [prefix + entry.name for entry in listing if entry.name not in wanted]
            listing = [entry for entry in listing if entry.name in wanted]
        self.scan.files += sum(not entry.is_dir(follow_symlinks=False) for entry in listing)
        check_count(self.scan.files)
        return listing

    def _subfolder(self, name: str, path: str, held: dict[str, Node] | None) -> Node | None:
        is_installed = self._may_install and is_dependency(f"{self.root}/{path}")
        if name in CACHE_FOLDERS or held is not None or path in self._left_out or is_installed:
            never_held = name in CACHE_FOLDERS or path in self._repositories
            if never_held or (was := self._snapshots.lookup(self._start, path)) is None:
                self.scan.left_out.append(path)
                return None
            held = self._snapshots.entries(was.sha) if was.is_folder else None
        if (sha := self.folder(path + "/", held)) != EMPTY_TREE:
            return Node(stat.S_IFDIR, sha)
        self.scan.empty_folders.append(path)
        return None

    def _is_kept(self, entry: os.DirEntry[str], path: str) -> bool:
        """Whether a file goes into the snapshot. A symlink always does, since the policy must see where it leads."""
        if entry.name[0] == ".":
            if is_secret(entry.name):
                self.scan.secrets.append(path)
                return entry.is_symlink()
            if entry.name in CACHE_FILES:
                return entry.is_symlink()
        return path not in self._left_out or entry.is_symlink()

    def _file(self, path: str, status: os.stat_result) -> Node | None:
        if stat.S_ISLNK(status.st_mode):
            return Node(stat.S_IFLNK, self._snapshots.objects.put(os.fsencode(os.readlink(path))))
        if stat.S_ISREG(status.st_mode):
            check_size(path, status.st_size)
            return Node(status.st_mode, self._snapshots.objects.put_file(path))
        return None  # a socket, pipe or device has no content to keep

    def _is_settled(self, status: os.stat_result) -> bool:
        """Whether a file's fingerprint can be trusted. A second change within one clock tick would not alter it."""
        tick = _CLOCK_TICK_NS if status.st_ctime_ns % _SECOND_NS else 2 * _SECOND_NS
        return status.st_ctime_ns < self._began - tick


class FreshCopyWalk(Walk):
    """Takes the files to be as they were just written, and does not read them."""

    def __init__(self, root: str, snapshots: Snapshots, scope: Scope, written: dict[str, Node]) -> None:
        super().__init__(root, snapshots, {}, scope)
        self._written = written

    def _file(self, path: str, status: os.stat_result) -> Node | None:
        node = self._written.get(path)  # a symlink may have been given another target
        return node if node and not node.is_link and node.mode == status.st_mode else super()._file(path, status)


class PathsWalk(Walk):
    """Looks only at some paths, and takes the rest from an earlier snapshot."""

    def __init__(self, root: str, snapshots: Snapshots, scope: Scope, tree: str, paths: Collection[str]) -> None:
        super().__init__(root, snapshots, {}, scope)
        self._tree, self._wanted = tree, with_folders(paths)

    def _listing(self, prefix: str) -> _Listing:
        return [entry for entry in super()._listing(prefix) if prefix + entry.name in self._wanted]

    def _unvisited(self, prefix: str, listing: _Listing) -> dict[str, Node]:
        known = self._snapshots.listing(self._tree, prefix)
        return {name: node for name, node in known.items() if prefix + name not in self._wanted}


class LayerWalk(Walk):
    """Looks at an overlay layer, and takes what that does not cover from the snapshot beneath it."""

    def __init__(self, layer: str, snapshots: Snapshots, scope: Scope, tree: str) -> None:
        super().__init__(layer, snapshots, {}, scope)
        self._tree, self._opaque = tree, tuple[str, ...]()

    def _unvisited(self, prefix: str, listing: _Listing) -> dict[str, Node]:
        if prefix.startswith(self._opaque):
            return {}
        if is_opaque(f"{self.root}/{prefix}"):
            self._opaque += (prefix,)
            return {}
        covered = {entry.name for entry in listing}
        return {name: node for name, node in self._snapshots.listing(self._tree, prefix).items() if name not in covered}

    def _is_kept(self, entry: os.DirEntry[str], path: str) -> bool:
        return super()._is_kept(entry, path) and not (entry.name in CACHE_FOLDERS and is_whiteout(entry.path))

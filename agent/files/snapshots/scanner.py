"""Takes snapshots of a folder. It follows no symlink and reads no ignore file."""

from __future__ import annotations

import json
import os
import stat
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from ....store.errors import UserError
from ...paths import folders_of
from ..disk import is_reachable, write_atomically
from ..path_classes import CACHE_FOLDERS, is_dot_env
from .limits import check_count, check_depth, check_size
from .scope import Scope
from .survey import is_dependency, is_tagged_cache
from .trees import EMPTY_TREE, Change, Node, Snapshots
from .watcher import Watcher

_SECOND_NS = 1_000_000_000
_CLOCK_TICK_NS = 50_000_000


@dataclass
class Scan:
    """What was found in a folder and below it."""

    tree: str = EMPTY_TREE
    files: int = 0
    secrets: list[str] = field(default_factory=list[str])
    links: list[str] = field(default_factory=list[str])
    left_out: list[str] = field(default_factory=list[str])  # the topmost paths that are there and out of scope
    new: list[str] = field(default_factory=list[str])  # the topmost paths that an `only_known` scope does not know

    def add(self, inner: Scan) -> None:
        self.files += inner.files
        self.secrets += inner.secrets
        self.links += inner.links
        self.left_out += inner.left_out
        self.new += inner.new


@dataclass
class _Folder:
    """What the last scan found in one folder."""

    scan: Scan = field(default_factory=Scan)
    entries: dict[str, Node] = field(default_factory=dict[str, Node])
    fingerprints: dict[str, int] = field(default_factory=dict[str, int])  # a file with the same is not read again
    valid_for: object = None  # the scope under which `scan` still holds, or None if the folder must be listed again


class Scanner:
    """Remembers what it has read, so a later scan looks only at the folders that have changed."""

    def __init__(self, root: Path, snapshots: Snapshots) -> None:
        self._root = str(root)
        self._snapshots = snapshots
        self._watcher = Watcher(self._root)
        self._folders: dict[str, _Folder] = {}
        self._scope = Scope(frozenset())
        self._began_ns = 0
        self.times: dict[str, int] = {}  # when each path that was looked at was last modified, in nanoseconds
        self.folder_modes: dict[str, int] = {}

    def scan(self, scope: Scope, *, whole: bool = False) -> Scan:
        """With `whole` it does not rely on the kernel's notices, which a network mount does not give."""
        changed = self._watcher.changed()
        rescoped = (scope.left_out ^ self._scope.left_out) | (scope.folders ^ self._scope.folders)
        self._invalidate([*changed.folders, *rescoped], {""} if whole else changed.subtrees)
        self._scope = scope
        self._began_ns = time.time_ns()
        try:
            with self._snapshots.objects.batch():
                scan = self._scan_folder("", scope.known, is_left_out=False)
                os.stat(self._root)  # if it was deleted meanwhile, the walk saw only a part
        except BaseException as error:
            self._folders = {}  # the objects that they name were not saved
            if isinstance(error, OSError):
                raise UserError(self._explain(error)) from error
            raise
        return scan

    def assume(self, scope: Scope, tree: str, prefix: str = "") -> Scan:
        """Takes the folder to hold a snapshot that was written a moment ago, so that it need not be read back."""
        self._scope = scope
        folder = _Folder(Scan(tree), self._snapshots.entries(tree))
        is_watched = self._watcher.watch(prefix)
        for name, node in folder.entries.items():
            if node.is_folder:
                folder.scan.add(self.assume(scope, node.sha, f"{prefix}{name}/"))
                is_watched = is_watched and self._folders[f"{prefix}{name}/"].valid_for is not None
            elif node.is_link:
                is_watched = False  # a scan notes more of a link than the snapshot says
            else:
                folder.scan.files += 1
        if is_watched:
            folder.valid_for = (tree, False, scope.may_install)
        self._folders[prefix] = folder
        return folder.scan

    def remember(self) -> None:
        """Keeps what it has read in the store, for the next process that scans the user's own folder."""
        known = {prefix: (folder.fingerprints, folder.scan.tree) for prefix, folder in self._folders.items()}
        with suppress(OSError):  # it only saves time
            write_atomically(self._snapshots.fingerprints_file, [json.dumps(known).encode()], None)

    def recall(self) -> None:
        """Loads what `remember` kept, if it is there."""
        with suppress(OSError, ValueError, UserError):
            known = json.loads(self._snapshots.fingerprints_file.read_bytes())
            for prefix, (fingerprints, tree) in known.items():
                self._folders[prefix] = _Folder(Scan(tree), self._snapshots.entries(tree), fingerprints)

    def _invalidate(self, paths: Iterable[str], subtrees: set[str]) -> None:
        """Makes the next scan list the folders above these paths again, and all those in these subtrees."""
        prefixes = {f"{folder}/" for path in paths for folder in folders_of(path)}
        if paths:
            prefixes.add("")
        if subtrees:
            tops = tuple(subtrees)
            prefixes.update(prefix for prefix in self._folders if prefix.startswith(tops))
        for prefix in prefixes & self._folders.keys():
            self._folders[prefix].valid_for = None

    def _scan_folder(self, prefix: str, known_tree: str, *, is_left_out: bool) -> Scan:
        """Stores a folder. Of one that is left out, it stores only the entries of `known_tree`."""
        before = self._folders.get(prefix) or _Folder()
        valid_for = (known_tree, is_left_out, self._scope.may_install)
        if before.valid_for == valid_for:
            return before.scan
        check_depth(prefix)
        folder = _Folder(valid_for=valid_for if self._watcher.watch(prefix) else None)
        known = self._snapshots.entries(known_tree)
        with os.scandir(f"{self._root}/{prefix}") as listing:
            entries = list(listing)
        for entry in entries:
            try:
                if is_left_out and entry.name not in known:
                    folder.scan.left_out.append(prefix + entry.name)
                elif entry.is_dir(follow_symlinks=False):
                    self._add_subfolder(folder, entry, prefix + entry.name, known.get(entry.name), is_left_out)
                else:
                    self._add_file(folder, entry, prefix + entry.name, known.get(entry.name), before)
            except FileNotFoundError:
                if os.path.lexists(entry.path):  # otherwise it was deleted since the listing
                    raise
        check_count(folder.scan.files)
        if folder.entries == before.entries:
            folder.scan.tree = before.scan.tree
        elif folder.entries:
            folder.scan.tree = self._snapshots.put_tree(folder.entries)
        self._folders[prefix] = folder
        return folder.scan

    def _add_subfolder(
        self, folder: _Folder, entry: os.DirEntry[str], path: str, known: Node | None, is_left_out: bool
    ) -> None:
        scope = self._scope
        is_left_out = is_left_out or entry.name in CACHE_FOLDERS or path in scope.left_out
        if entry.name == ".git" or (known is None and (is_left_out or self._is_generated(entry.path))):
            folder.scan.left_out.append(path)
            return
        known_tree = known.sha if known and known.is_folder else EMPTY_TREE
        if scope.only_known and known_tree == EMPTY_TREE and path not in scope.folders:
            folder.scan.new.append(path)
            return
        status = entry.stat(follow_symlinks=False)
        self.folder_modes[path] = stat.S_IMODE(status.st_mode)
        inner = self._scan_folder(f"{path}/", known_tree, is_left_out=is_left_out and known_tree != EMPTY_TREE)
        folder.scan.add(inner)
        if inner.tree != EMPTY_TREE:
            folder.entries[entry.name] = Node(stat.S_IFDIR, inner.tree)
        if self._folders[f"{path}/"].valid_for is None:
            folder.valid_for = None

    def _is_generated(self, folder: str) -> bool:
        """Whether a folder that was not there at the start is a tool's cache, or holds what was installed."""
        return is_tagged_cache(folder) or (self._scope.may_install and is_dependency(folder))

    def _add_file(
        self, folder: _Folder, entry: os.DirEntry[str], path: str, known: Node | None, before: _Folder
    ) -> None:
        name = entry.name
        is_link = entry.is_symlink()
        if name[0] == "." or path in self._scope.left_out:
            if is_dot_env(name):
                folder.scan.secrets.append(path)
            if not self._scope.holds_file(path, is_link=is_link, known=known):
                folder.scan.left_out.append(path)
                return
        if self._scope.only_known and (known is None or known.is_folder):
            folder.scan.new.append(path)
            return
        status = entry.stat(follow_symlinks=False)
        fingerprint = hash((status.st_ctime_ns, status.st_mtime_ns, status.st_size, status.st_ino))
        if before.fingerprints.get(name) == fingerprint:
            node = before.entries[name]
        elif not is_link and self._scope.is_withheld and self._scope.is_withheld(path):
            folder.scan.secrets.append(path)
            return
        else:
            node = store_file(self._snapshots, entry.path, status)
        if node is None:
            return
        folder.entries[name] = node
        folder.scan.files += 1
        self.times[path] = status.st_mtime_ns
        if is_link:
            folder.scan.links.append(path)
        if self._is_settled(status):
            folder.fingerprints[name] = fingerprint

    def _is_settled(self, status: os.stat_result) -> bool:
        """Whether a file's fingerprint can be trusted. A second change within one clock tick would not alter it."""
        tick = _CLOCK_TICK_NS if status.st_ctime_ns % _SECOND_NS else 2 * _SECOND_NS
        return status.st_ctime_ns < self._began_ns - tick

    def _explain(self, error: OSError) -> str:
        if not os.path.isdir(self._root):
            return f"The workspace {self._root} is gone. Put it back, or `goalkeep forget` the run."
        if str(error.filename).startswith(f"{self._root}/"):
            return f"No snapshot can be taken of {error.filename}: {error.strerror}. Make it readable, or move it out."
        return f"No snapshot can be saved in {self._snapshots.folder}: {error.strerror}."


def store_file(snapshots: Snapshots, path: str, status: os.stat_result) -> Node | None:
    """Stores a file or a symlink. A folder, socket, pipe or device has no content to keep."""
    if stat.S_ISLNK(status.st_mode):
        return snapshots.put_link(os.readlink(path))
    if not stat.S_ISREG(status.st_mode):
        return None
    check_size(path, status.st_size)
    return Node(status.st_mode, snapshots.objects.put_file(path))


def snapshot_of_paths(root: Path, snapshots: Snapshots, tree: str, paths: Iterable[str]) -> str:
    """A snapshot that looks at these paths alone, and takes all others to be as they are in `tree`."""
    found: list[Change] = []
    with snapshots.objects.batch():
        for path in paths:
            file = f"{root}/{path}"
            is_there = is_reachable(root, path) and os.path.lexists(file)
            found.append(Change(path, None, store_file(snapshots, file, os.lstat(file)) if is_there else None))
    return snapshots.patched(tree, found)

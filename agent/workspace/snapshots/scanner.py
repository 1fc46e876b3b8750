"""Takes a snapshot by walking the workspace. It follows no symlink and reads no ignore file."""

from __future__ import annotations

import os
import stat
import time
from dataclasses import dataclass, field

from ....store.errors import UserError
from ....store.records import Layout
from ..names import CACHE_FILES, CACHE_FOLDERS, is_secret
from .store import EMPTY_TREE, Node, Snapshots

MAX_FILES = 200_000
MAX_FILE_BYTES = 1 << 30
_CLOCK_TICK_NS = 50_000_000  # a file this fresh could change again and keep its times
_GIT_CONTROLS = ("config", "hooks")


@dataclass
class Scan:
    tree: str = EMPTY_TREE
    files: int = 0
    secrets: list[str] = field(default_factory=list[str])
    bytecode: list[str] = field(default_factory=list[str])


def check_limits(files: int, path: str, size: int) -> None:
    if files > MAX_FILES:
        raise UserError(f"The workspace has more than the limit of {MAX_FILES:,} files. Work in a smaller folder.")
    if size > MAX_FILE_BYTES:
        raise UserError(f"{path} is larger than the limit of 1 GB. Move it out, or list it in .gitignore before a run.")


class Scanner:
    """Remembers what it has read, so a later scan costs one `stat` a file."""

    def __init__(self, root: str, snapshots: Snapshots) -> None:
        self._root = root
        self._snapshots = snapshots
        self._files: dict[str, tuple[int, Node]] = {}
        self._folders: dict[str, tuple[dict[str, Node], str]] = {}
        self._skipped: set[str] = set()
        self._repositories: set[str] = set()
        self._settled = 0

    def scan(self, layout: Layout, *, git_is_read_only: bool) -> Scan:
        if not os.path.isdir(self._root):
            raise UserError(f"The workspace {self._root} is gone. Put it back, or `goalkeep forget` the run.")
        self._repositories = set(layout.repositories)
        self._skipped = {*layout.dependencies, *layout.caches, *layout.bulk}
        self._skipped |= self._repositories if git_is_read_only else set()
        self._settled = time.time_ns() - _CLOCK_TICK_NS
        scan = Scan()
        scan.tree = self._folder("", scan)
        return scan

    def _folder(self, prefix: str, scan: Scan) -> str:
        with os.scandir(f"{self._root}/{prefix}") as listing:
            found = list(listing)
        if prefix[:-1] in self._repositories:
            found = [entry for entry in found if entry.name in _GIT_CONTROLS]
        entries: dict[str, Node] = {}
        for entry in found:
            try:
                if node := self._node(entry, prefix + entry.name, scan):
                    entries[entry.name] = node
            except FileNotFoundError:
                if os.path.lexists(entry.path):  # else it was deleted since the listing
                    raise
        known = self._folders.get(prefix)
        if known is None or known[0] != entries:
            known = self._folders[prefix] = entries, self._snapshots.put_tree(entries)
        return known[1]

    def _node(self, entry: os.DirEntry[str], path: str, scan: Scan) -> Node | None:
        name = entry.name
        if path in self._skipped and not entry.is_symlink():
            return None
        if entry.is_dir(follow_symlinks=False):
            if name == "__pycache__":
                scan.bytecode.append(path)
            if name in CACHE_FOLDERS:
                return None
            sha = self._folder(path + "/", scan)
            return Node(stat.S_IFDIR, sha) if sha != EMPTY_TREE else None
        if name[0] == "." and is_secret(name):
            scan.secrets.append(path)
            return None
        return None if name in CACHE_FILES else self._file(entry, path, scan)

    def _file(self, entry: os.DirEntry[str], path: str, scan: Scan) -> Node | None:
        status = entry.stat(follow_symlinks=False)
        scan.files += 1
        stamp = hash((status.st_ctime_ns, status.st_mtime_ns, status.st_size, status.st_ino, status.st_mode))
        if (known := self._files.get(path)) and known[0] == stamp:
            return known[1]
        check_limits(scan.files, path, status.st_size)
        if stat.S_ISLNK(status.st_mode):
            node = Node(stat.S_IFLNK, self._snapshots.put(os.fsencode(os.readlink(entry.path))))
        elif stat.S_ISREG(status.st_mode):
            node = Node(status.st_mode, self._snapshots.put_file(entry.path))
        else:
            return None  # a socket, pipe or device has no content to keep
        if status.st_ctime_ns < self._settled:
            self._files[path] = stamp, node
        return node

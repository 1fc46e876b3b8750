"""Takes a snapshot by walking the workspace. It follows no symlink and reads no ignore file."""

from __future__ import annotations

import os
import stat
import time
from dataclasses import dataclass, field
from typing import NamedTuple

from ....store.errors import UserError
from ....store.records import Layout
from ..path_classes import CACHE_FILES, CACHE_FOLDERS, is_secret
from .limits import check_count, check_depth, check_size
from .trees import EMPTY_TREE, Node, Snapshots

_SECOND_NS = 1_000_000_000
_CLOCK_TICK_NS = 50_000_000
_GIT_CONTROLS = ("config", "hooks")  # what makes git run a program


@dataclass
class Scan:
    tree: str = EMPTY_TREE
    files: int = 0
    secrets: list[str] = field(default_factory=list[str])
    bytecode: list[str] = field(default_factory=list[str])


class _Folder(NamedTuple):
    """What the last scan found in a folder. A file whose stamp is the same is not read again."""

    entries: dict[str, Node]
    stamps: dict[str, int]
    sha: str


_UNSEEN = _Folder({}, {}, EMPTY_TREE)


class Scanner:
    """Remembers what it has read, so a later scan costs one `stat` a file."""

    def __init__(self, root: str, snapshots: Snapshots) -> None:
        self._root, self._snapshots = root, snapshots
        self._known: dict[str, _Folder] = {}

    def scan(self, layout: Layout, start: str = EMPTY_TREE, *, git_is_read_only: bool = True) -> Scan:
        """What the `start` snapshot holds stays in view even where the layout leaves its surroundings out."""
        walk = _Walk(self._root, self._snapshots, self._known, layout, start, git_is_read_only)
        try:
            with self._snapshots.objects.batch():
                walk.scan.tree = walk.folder("")
                os.stat(self._root)  # if it was deleted meanwhile, the walk saw only a part
        except OSError as error:
            raise UserError(self._explain(error)) from error
        self._known = walk.seen  # only now, since a scan that failed has stored nothing
        return walk.scan

    def _explain(self, error: OSError) -> str:
        if not os.path.isdir(self._root):
            return f"The workspace {self._root} is gone. Put it back, or `goalkeep forget` the run."
        if str(error.filename).startswith(f"{self._root}/"):
            return f"No snapshot can be taken of {error.filename}: {error.strerror}. Make it readable, or move it out."
        return f"No snapshot can be saved in {self._snapshots.folder}: {error.strerror}."


class _Walk:
    def __init__(
        self, root: str, snapshots: Snapshots, known: dict[str, _Folder], layout: Layout, start: str, seal_git: bool
    ) -> None:
        self.scan = Scan()
        self.seen: dict[str, _Folder] = {}
        self._root, self._snapshots, self._known, self._start = root, snapshots, known, start
        self._repositories = set(layout.repositories)
        self._left_out = {*layout.dependencies, *layout.caches, *layout.bulk}
        self._left_out |= self._repositories if seal_git else set()
        self._began = time.time_ns()

    def folder(self, prefix: str, held: dict[str, Node] | None = None) -> str:
        """With `held`, the folder is one that is left out but for those entries of the starting snapshot."""
        check_depth(prefix)
        known = self._known.get(prefix, _UNSEEN)
        entries: dict[str, Node] = {}
        stamps: dict[str, int] = {}
        for entry in self._listing(prefix, held):
            name = entry.name
            try:
                if entry.is_dir(follow_symlinks=False):
                    node = self._subfolder(name, prefix + name, held)
                elif not self._is_kept(entry, prefix + name):
                    continue
                else:
                    status = entry.stat(follow_symlinks=False)
                    stamp = hash((status.st_ctime_ns, status.st_mtime_ns, status.st_size, status.st_ino))
                    if known.stamps.get(name) == stamp:
                        entries[name], stamps[name] = known.entries[name], stamp
                        continue
                    if (node := self._file(entry.path, status)) and self._is_settled(status):
                        stamps[name] = stamp
            except FileNotFoundError:
                if os.path.lexists(entry.path):
                    raise
                continue  # deleted since the listing
            if node:
                entries[name] = node
        if (entries, stamps) != known[:2]:
            known = _Folder(entries, stamps, self._snapshots.put_tree(entries) if entries else EMPTY_TREE)
        self.seen[prefix] = known
        return known.sha

    def _listing(self, prefix: str, held: dict[str, Node] | None) -> list[os.DirEntry[str]]:
        wanted = _GIT_CONTROLS if prefix[:-1] in self._repositories else held
        with os.scandir(f"{self._root}/{prefix}") as listing:
            found = list(listing) if wanted is None else [entry for entry in listing if entry.name in wanted]
        self.scan.files += sum(not entry.is_dir(follow_symlinks=False) for entry in found)
        check_count(self.scan.files)
        return found

    def _subfolder(self, name: str, path: str, held: dict[str, Node] | None) -> Node | None:
        if name == "__pycache__":
            self.scan.bytecode.append(path)
        if name in CACHE_FOLDERS:
            return None
        if held is not None or path in self._left_out:
            was = None if path in self._repositories else self._snapshots.lookup(self._start, path)
            if was is None:
                return None
            held = self._snapshots.entries(was.sha) if was.is_folder else None
        sha = self.folder(path + "/", held)
        return Node(stat.S_IFDIR, sha) if sha != EMPTY_TREE else None

    def _is_kept(self, entry: os.DirEntry[str], path: str) -> bool:
        """A symlink always is: it holds nothing but a path, and where that leads is a matter for the policy."""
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
        """A file changed within its file system's last tick could change again and keep its stamp."""
        tick = _CLOCK_TICK_NS if status.st_ctime_ns % _SECOND_NS else 2 * _SECOND_NS
        return status.st_ctime_ns < self._began - tick

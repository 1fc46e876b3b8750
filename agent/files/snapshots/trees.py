"""Snapshots of a workspace, as git trees in a store of their own: looking into them, comparing and combining them."""

from __future__ import annotations

import fcntl
import hashlib
import os
import re
import secrets
import shutil
import stat
import subprocess
from collections import Counter, defaultdict
from collections.abc import Callable, Generator, Iterable
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

from ....store.errors import UserError
from ....store.git import parse_numstat
from ....store.records import FileChange
from ....store.text import LONGEST_LINE, shorten_lines
from ...ecosystems.project_files import ProjectFiles
from .objects import Objects

LARGEST_TEXT = 4 << 20  # a larger file is compared as a whole, not by its lines
EMPTY_TREE = hashlib.sha1(b"tree 0\0").hexdigest()
_TREE_ENTRY = re.compile(rb"(\d+) ([^\0]+)\0(.{20})", re.DOTALL)
_INDEX_LINE = re.compile(rb"^index (\w{40})\.\.(\w{40})", re.MULTILINE)


class Node(NamedTuple):
    """A file, symlink or folder in a snapshot. A file keeps all its permission bits, which git itself would not."""

    mode: int
    sha: str

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)

    @property
    def is_link(self) -> bool:
        return stat.S_ISLNK(self.mode)


class Change(NamedTuple):
    path: str
    old: Node | None
    new: Node | None

    def reversed(self) -> Change:
        return Change(self.path, self.new, self.old)


class Snapshots:
    """The store of one project, which all its runs share."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.objects = Objects(f"{folder}/objects")
        self.fingerprints_file = folder / "stamps.json"  # what a scanner remembers of the project's folder
        self.entries = lru_cache(maxsize=2048)(self._entries)

    def create(self) -> None:
        self.objects.create()
        (self.folder / "refs").mkdir(exist_ok=True)
        draft = self.folder / f"HEAD-{secrets.token_hex(4)}"  # another run's git must never find HEAD empty
        draft.write_text("ref: refs/heads/none\n")
        draft.replace(self.folder / "HEAD")

    @contextmanager
    def in_use(self) -> Generator[None]:
        """Blocks `prune`, for a process that stores or needs snapshots which no event names yet."""
        with self._locked(fcntl.LOCK_SH):
            yield

    def prune(self, needed: Callable[[], Iterable[str]]) -> None:
        """Deletes all but the needed snapshots, or the store if none is. A store that is in use is left for later."""
        with suppress(BlockingIOError), self._locked(fcntl.LOCK_EX | fcntl.LOCK_NB):
            self.fingerprints_file.unlink(missing_ok=True)  # it names objects that may now go
            if trees := [tree for tree in needed() if self.objects.holds(tree)]:
                self.objects.keep_only(self._reachable(trees))
            else:
                shutil.rmtree(self.folder, ignore_errors=True)

    def put_tree(self, entries: dict[str, Node]) -> str:
        in_git_order = sorted((os.fsencode(f"{name}/" if n.is_folder else name), n) for name, n in entries.items())
        rows = (b"%o %s\0%s" % (node.mode, name.rstrip(b"/"), bytes.fromhex(node.sha)) for name, node in in_git_order)
        return self.objects.put(b"".join(rows), "tree")

    def lines(self, node: Node | None) -> list[bytes] | None:
        """A file's lines. The list is empty if it is absent, and None if it is too large or not text."""
        data = b""
        for chunk in self.objects.read(node.sha) if node else ():
            data += chunk
            if len(data) > LARGEST_TEXT or b"\0" in chunk:
                return None
        return data.splitlines()

    def find(self, tree: str, path: str) -> Node | None:
        """The file or symlink at a path."""
        node = self.lookup(tree, path)
        return None if node and node.is_folder else node

    def subtree(self, tree: str, folder: str) -> str:
        """The snapshot of one folder. One that is not there is empty."""
        node = self.lookup(tree, folder) if folder else Node(stat.S_IFDIR, tree)
        return node.sha if node and node.is_folder else EMPTY_TREE

    def with_subtree(self, tree: str, folder: str, subtree: str) -> str:
        """The snapshot with other files in one folder."""
        changes = self.changes(self.subtree(tree, folder), subtree, f"{folder}/")
        return self.patched(tree, changes)

    def paths(self, tree: str) -> list[str]:
        return [path for path, _ in self.files(tree)]

    def files(self, tree: str, prefix: str = "") -> list[tuple[str, Node]]:
        """Every file and symlink, in the order of their names."""
        found: list[tuple[str, Node]] = []
        for name, node in sorted(self.entries(tree).items()):
            if stat.S_ISDIR(node.mode):
                found += self.files(node.sha, f"{prefix}{name}/")
            else:
                found.append((prefix + name, node))
        return found

    def put_link(self, target: str) -> Node:
        return Node(stat.S_IFLNK, self.objects.put(os.fsencode(target)))

    def link_target(self, link: Node) -> str:
        return os.fsdecode(self.objects.read_whole(link.sha))

    def changes(self, before: str, after: str, prefix: str = "") -> list[Change]:
        if before == after:
            return []
        old = self.entries(before)
        new = self.entries(after)
        found: list[Change] = []
        for name in sorted({name for name, _ in old.items() ^ new.items()}):
            old_file, old_folder = _as_file_and_folder(old.get(name))
            new_file, new_folder = _as_file_and_folder(new.get(name))
            if old_file != new_file:
                found.append(Change(prefix + name, old_file, new_file))
            found += self.changes(old_folder, new_folder, f"{prefix}{name}/")
        return found

    def patched(self, tree: str, changes: Iterable[Change]) -> str:
        """The snapshot that these changes would make of `tree`."""
        changes = list(changes)
        if not changes:
            return tree
        with self.objects.batch():
            return self._patched(tree, changes)

    def text(self, tree: str, path: str) -> str | None:
        """A file's text, or None if there is no such file."""
        node = self.find(tree, path)
        return node and b"\n".join([*(self.lines(node) or ()), b""]).decode(errors="replace")

    def as_project(self, tree: str, root: Path) -> ProjectFiles:
        return ProjectFiles(root, partial(self.paths, tree), partial(self.text, tree))

    def line_changes(self, change: Change) -> tuple[list[bytes], list[bytes]]:
        """The lines added and removed. A line that only moved is neither."""
        old = Counter(self.lines(change.old) or ())
        new = Counter(self.lines(change.new) or ())
        return list((new - old).elements()), list((old - new).elements())

    def overwritten(self, edits: Iterable[Change], changes: Iterable[Change]) -> list[Change]:
        """The changes that take away something which one of the edits had added."""
        by_path = {change.path: change for change in changes}
        lost = {edit.path for edit in edits if edit.path in by_path and self._drops(edit, by_path[edit.path])}
        return [by_path[path] for path in sorted(lost)]

    def _drops(self, edit: Change, change: Change) -> bool:
        if self.lines(edit.new) is None:  # it is not text
            return change.old == edit.new
        added, _ = self.line_changes(edit)
        _, removed = self.line_changes(change)
        return not {line for line in added if line.strip()}.isdisjoint(removed)

    def describe(self, changes: list[Change], limit: int = 200) -> tuple[FileChange, ...]:
        described: list[FileChange] = []
        for change in changes[:limit]:
            added, removed = self.line_changes(change)
            described.append(FileChange(change.path, len(added), len(removed), not change.old))
        return tuple(described)

    def count_lines(self, before: str, after: str) -> tuple[FileChange, ...]:
        """As `describe`, with the lines counted as git counts them. It takes a process."""
        with self.git("diff-tree", "-r", "-z", "--no-renames", "--numstat", before, after) as git:
            counts = parse_numstat(git.communicate()[0])
        if git.returncode:
            raise self._damaged()
        return tuple(
            FileChange(change.path, *counts.get(change.path, (0, 0)), created=not change.old)
            for change in self.changes(before, after)
        )

    def patch(self, before: str, after: str, limit: int = -1, context: int = 3) -> bytes:
        """A patch that `git apply` takes. With a limit it is for reading: cut there, with no bulky data."""
        options = [f"--unified={context}", "--no-renames", *(["--binary"] if limit < 0 else [])]
        with self.git("-c", "core.bigFileThreshold=32m", "diff-tree", *options, before, after) as git:
            assert git.stdout
            patch = git.stdout.read() if limit < 0 else _read_shortened(git.stdout, limit)
            git.stdout.close()
        if git.returncode > 0:
            raise self._damaged()
        return patch

    def excerpt(self, before: str, after: str, limit: int) -> str:
        """A patch for reading, which says so if it is cut at `limit` bytes."""
        patch = self.patch(before, after, limit + 1)
        return patch[:limit].decode(errors="replace") + ("\n[the diff is cut here]" if len(patch) > limit else "")

    def with_sha256_ids(self, patch: bytes) -> bytes:
        """A patch for a repository that uses SHA-256, where git checks each binary file against such an id."""

        def convert(sha: bytes) -> bytes:
            return self.objects.sha256_id(sha.decode()).encode() if sha.strip(b"0") else b"0" * 64

        return _INDEX_LINE.sub(lambda line: b"index %s..%s" % (convert(line[1]), convert(line[2])), patch)

    def git(self, *arguments: str) -> subprocess.Popen[bytes]:
        """Git on this store, with none of the user's configuration."""
        env = {"PATH": os.environ.get("PATH", os.defpath), "GIT_DIR": str(self.folder), "GIT_CONFIG_NOSYSTEM": "1"}
        command = ["git", "-c", "core.quotePath=false", *arguments]
        pipe = subprocess.PIPE
        return subprocess.Popen(command, cwd=self.folder, env=env, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)

    @contextmanager
    def _locked(self, mode: int) -> Generator[None]:
        self.folder.parent.mkdir(exist_ok=True)
        with self.folder.with_suffix(".lock").open("a") as lock:  # beside the store, which it must outlast
            fcntl.flock(lock, mode)
            yield

    def _damaged(self) -> UserError:
        return UserError(f"git could not compare the snapshots in {self.folder}; they may be damaged.")

    def _reachable(self, trees: list[str]) -> set[str]:
        reachable: set[str] = set()
        waiting = [Node(stat.S_IFDIR, tree) for tree in trees]
        while waiting:
            node = waiting.pop()
            if node.is_folder and node.sha not in reachable:
                waiting += self.entries(node.sha).values()
            reachable.add(node.sha)
        return reachable

    def _patched(self, tree: str, changes: Iterable[Change]) -> str:
        entries = dict(self.entries(tree))
        below: defaultdict[str, list[Change]] = defaultdict(list)
        for change in changes:
            name, _, rest = change.path.partition("/")
            if rest:
                below[name].append(change._replace(path=rest))
            elif change.new:
                entries[name] = change.new
            elif name in entries and not entries[name].is_folder:
                del entries[name]
        for name, inner in below.items():
            folder = entries.pop(name).sha if name in entries and entries[name].is_folder else EMPTY_TREE
            if (sha := self._patched(folder, inner)) != EMPTY_TREE:
                entries[name] = Node(stat.S_IFDIR, sha)
        return self.put_tree(entries)

    def lookup(self, tree: str, path: str) -> Node | None:
        """The file, symlink or folder at a path."""
        node: Node | None = Node(stat.S_IFDIR, tree)
        for name in path.split("/"):
            node = self.entries(node.sha).get(name) if node and node.is_folder else None
        return node

    def _entries(self, tree: str) -> dict[str, Node]:
        rows = _TREE_ENTRY.findall(b"" if tree == EMPTY_TREE else self.objects.read_whole(tree))
        return {os.fsdecode(name): Node(int(mode, 8), sha.hex()) for mode, name, sha in rows}


def _as_file_and_folder(node: Node | None) -> tuple[Node | None, str]:
    """The file that an entry is, or None, and the snapshot of the folder that it is, or an empty one."""
    if node and node.is_folder:
        return None, node.sha
    return node, EMPTY_TREE


def _read_shortened(lines: Iterable[bytes], limit: int) -> bytes:
    """The first `limit` bytes, once very long lines are shortened."""
    patch = bytearray()
    for line in lines:
        if len(patch) >= limit:
            break
        patch += shorten_lines(line.decode(errors="replace")).encode() if len(line) > LONGEST_LINE else line
    return bytes(patch[:limit])

"""Which paths of a folder its snapshots hold."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from ....store.records import Layout
from ...paths import folders_of
from ..path_classes import CACHE_FILES, CACHE_FOLDERS, is_dot_env
from .trees import EMPTY_TREE, Change, Node, Snapshots


class Scope(NamedTuple):
    left_out: frozenset[str]
    known: str = EMPTY_TREE  # a snapshot whose files stay in view, even in a folder that is left out
    may_install: bool = True  # a new dependency folder is left out too
    only_known: bool = False  # a path that `known` lacks is listed as new, and is not read
    folders: frozenset[str] = frozenset()  # under `only_known`, these are not new although they hold no known file
    is_withheld: Callable[[str], bool] | None = None  # asked before a new or changed file is read

    @classmethod
    def of(cls, layout: Layout, known: str = EMPTY_TREE) -> Scope:
        return cls(frozenset(layout.left_out), known)

    def holds_file(self, path: str, *, is_link: bool, known: Node | None) -> bool:
        """Whether a file in a folder that is in view is held. A link with a special name is, so policy sees it."""
        name = path.rpartition("/")[2]
        if name == ".git":
            return False
        if path in self.left_out:
            return known is not None and known.is_link
        return is_link or not (is_dot_env(name) or name in CACHE_FILES)

    def holds(self, snapshots: Snapshots, path: str, node: Node) -> bool:
        known = snapshots.find(self.known, path)
        for folder in folders_of(path):
            name = folder.rpartition("/")[2]
            if name == ".git":
                return False
            if known is None and (name in CACHE_FOLDERS or folder in self.left_out):
                return False
        return self.holds_file(path, is_link=node.is_link, known=known)

    def changes(self, snapshots: Snapshots, before: str, after: str) -> list[Change]:
        """The changes between two snapshots, without those to paths that are no longer held."""
        found: list[Change] = []
        for change in snapshots.changes(before, after):
            node = change.new or change.old
            if node and self.holds(snapshots, change.path, node):
                found.append(change)
        return found

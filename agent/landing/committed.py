"""The files that a train's checks see: a commit's own, with the checkout's ignored files and submodules."""

import os
import re
import shlex
from contextlib import suppress
from functools import cached_property, lru_cache
from itertools import pairwise

from ...store.git import Git
from ...store.records import StartingPoint
from ..files.branches.commits import Entry, changes_between, checked_out, differences
from ..files.project import Project
from ..files.snapshots import Change, Node, Snapshots

_SEPARATORS = re.compile(r"""[\s;&|<>()"'`=,:]+""")


class CommittedFiles:
    """Gives snapshots of the whole checkout. `point` is the checkout, and `base` the commit that runs are put on."""

    def __init__(self, snapshots: Snapshots, point: StartingPoint, base: str) -> None:
        self._snapshots = snapshots
        self._point = point
        self._base = base
        self._git = Git(point.checkout)
        self._project = Project(snapshots, point.checkout, point)
        self._at = lru_cache(maxsize=2)(self._files_of)
        self._checked_out: dict[tuple[str, Entry], Node | None] = {}

    @cached_property
    def uncommitted(self) -> frozenset[str]:
        """The paths that differ between the checkout and the base."""
        return frozenset(differences(self._git, self._base, self._point.commit))

    def at(self, commit: str, workspace: str, command: str | None) -> str:
        """The files for a command. An uncommitted file that it names is added, unless a run has changed that."""
        files = self._at(commit)
        find = self._snapshots.find
        added: list[Change] = []
        for path in named_paths(command or "", workspace, self._point.checkout):
            present = find(self._project.captured.files, path)
            if present and find(files, path) == find(self._on_base, path) != present:
                added.append(Change(path, None, present))
        return self._snapshots.patched(files, added)

    def _files_of(self, commit: str) -> str:
        """Each version of a file is checked out once, though a search asks for many commits that have it."""
        changed = differences(self._git, self._base, commit)
        written = {path: new for path, (_, new) in changed.items() if new and not new.is_submodule}
        unseen = [path for path, entry in written.items() if (path, entry) not in self._checked_out]
        for change in checked_out(self._git, self._snapshots, commit, unseen):
            self._checked_out[change.path, written[change.path]] = change.new
        changes = [Change(path, None, None) for path, (_, new) in changed.items() if not new]
        changes += [Change(path, None, self._checked_out[path, entry]) for path, entry in written.items()]
        return self._snapshots.patched(self._on_base, changes)

    @cached_property
    def _on_base(self) -> str:
        snapshots = self._snapshots
        captured = self._project.captured
        # `git status` passes over changes to the marked files, so the start's commit does not have them.
        marked = list(filter(self._project.is_tracked, captured.marked))
        files = snapshots.patched(captured.files, checked_out(self._git, snapshots, self._point.commit, marked))
        return snapshots.patched(files, changes_between(self._git, snapshots, self._point.commit, self._base))


def named_paths(command: str, workspace: str, checkout: str) -> set[str]:
    """What each word of a command would name as a path, from the top of the checkout."""
    words = _SEPARATORS.split(command)
    with suppress(ValueError):  # a quote is left open
        words += shlex.split(command)
    folders = [".", *(folder for before, folder in pairwise(words) if before in ("cd", "-C"))]
    paths = (os.path.join(workspace, folder, word) for folder in folders for word in words if word)  # noqa: PTH118
    return {os.path.relpath(path, checkout) for path in paths}

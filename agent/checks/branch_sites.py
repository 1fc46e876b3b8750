"""Where the checks and the `setup` of a run on a branch run: on the branch's files, with caches of their own."""

from __future__ import annotations

import os
from collections.abc import Callable, Generator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from ...store.records import TreeDiff
from ..files.branches.copies import clone_dependency
from ..files.branches.relocation import Relocation
from ..files.branches.swap import Swap
from ..files.path_classes import CACHE_FOLDERS, is_within, with_folders
from ..files.snapshots import Change
from ..files.snapshots.restore import is_folder, restore
from ..files.snapshots.survey import is_dependency
from ..runtime import Runtime
from ..sandbox.folders import remove_path
from ..sandbox.layers import find_in, merge
from .sites import InPlace, OnLayer

T = TypeVar("T")


class OnBranchLayer(OnLayer):
    """A site with layers: one hides what stays off the branch, and one keeps the checks' caches for the whole run."""

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self._cover, self._caches = runtime.sandbox.layer("off-branch"), runtime.sandbox.layer("caches")
        self._way_back: list[Change] = []

    @contextmanager
    def opened(self, *, for_setup: bool = False) -> Generator[None]:
        snapshots, off_branch = self._workspace.snapshots, self._runtime.off_branch
        way_back = self._way_back = off_branch.way_back()
        self.tree = snapshots.patched(self.tree, way_back) if way_back else self.tree
        deleted = [path for path in self._deleted(way_back) if not off_branch.was_folder(path)]
        hidden = [*deleted, *off_branch.left_out(), *off_branch.empty_folders(way_back)]
        self._cover.emptied().cover(snapshots, way_back, hidden)
        off_branch.set_starting_times(self._cover.files, way_back)
        self._beneath += (self._cover.files,) if for_setup else (self._cover.files, self._caches.create().files)
        with super().opened():
            yield

    def find(self, path: Path) -> Path:
        workspace = self._workspace
        name = os.path.relpath(workspace.location.in_copy(path), workspace.root)
        if name.startswith("..") or is_within(
            name, (".", *workspace.layout.dependencies, *workspace.layout.large_ignored)
        ):
            return self._runtime.sandbox.dependencies.source(path, "check")
        return find_in(self._beneath, name)

    def keep_ignored_writes(self) -> None:
        """Adds what the check wrote over ignored files to the checks' caches."""
        written = TreeDiff(self.tree, self._workspace.scan_layer(self._layer.files, self.tree).tree)
        self._runtime.off_branch.make_caches_of(self._workspace.changes(written), self._way_back)

    def keep_installed(self, *, succeeded: bool) -> list[str]:
        """Keeps what `setup` wrote in dependency folders, and nothing else. Gives the folders that it made."""
        layer, dependencies = self._layer.files, self._runtime.sandbox.dependencies
        made = _installed_in(self._runtime, layer) if succeeded else []
        for path in made:
            (layer / path).rename(dependencies.layer_of_setup(self._workspace.root / path).emptied().files)
        return made

    def _keep_caches(self, paths: list[str]) -> list[str]:
        merge(self._layer.files, self._caches.files, _caches_among(self._runtime, self._layer.files, paths))
        return []


class SwappedInCopy(InPlace):
    """A site with no layers, which moves the worker's caches, ignored files and dependency folders aside meanwhile."""

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self._swap = Swap(self._workspace.location.copy, runtime.sandbox.layer("swap").folder)
        self._root = self._workspace.root
        self._way_back: list[Change] = []
        self._swapped_out: list[str] = []

    @contextmanager
    def opened(self, *, for_setup: bool = False) -> Generator[None]:
        snapshots, off_branch = self._workspace.snapshots, self._runtime.off_branch
        way_back = self._way_back = off_branch.way_back()
        self.tree, copies = snapshots.patched(self.tree, way_back), self._runtime.sandbox.dependencies.copies()
        hidden = [*(change.path for change in way_back), *off_branch.left_out(), *off_branch.empty_folders(way_back)]
        self._swap.reserve(map(self._from_top, copies))
        try:
            self._swapped_out = self._swap.open(map(self._from_top, hidden))
            restore(self._root, snapshots, [Change(change.path, None, change.new) for change in way_back if change.new])
            off_branch.set_starting_times(self._root, way_back)
            for folder in (folder for folder in copies if for_setup or not folder.exists()):
                self._copy_from_checkout(folder)
            yield
        finally:
            self._swap.close()

    def recover(self) -> bool:
        self._swap.close()
        return False

    def trial(self, changes: list[Change], run: Callable[[], T]) -> T:
        off_branch = {change.path for change in self._way_back}
        return super().trial([change for change in changes if change.path not in off_branch], run)

    def keep_ignored_writes(self) -> None:
        """Adds what the check wrote over ignored files to the checks' caches."""
        written = self._workspace.changes(TreeDiff(self.tree, self._workspace.snapshot()))
        self._swap.reserve(map(self._from_top, self._runtime.off_branch.make_caches_of(written, self._way_back)))

    def snapshot(self) -> str:
        self._swap.close()
        return super().snapshot()

    def keep_writes(self) -> None:
        """Takes the caches that the check has made out of the copy."""
        swapped = with_folders(self._swapped_out)
        made = [path for path in self._runtime.off_branch.left_out() if self._from_top(path) not in swapped]
        self._swap.keep(map(self._from_top, _caches_among(self._runtime, self._root, made)))

    def keep_installed(self, *, succeeded: bool) -> list[str]:
        """Keeps what `setup` wrote in dependency folders, and gives the worker a copy. Gives the folders it made."""
        workspace = self._workspace
        made = _installed_in(self._runtime, self._root)
        self._swap.keep(map(self._from_top, made))
        restore(self._root, workspace.snapshots, workspace.changes(TreeDiff(self.snapshot(), workspace.state.tree)))
        for folder in {*self._runtime.sandbox.dependencies.copies(), *(self._root / path for path in made)}:
            if succeeded and (installed := self._swap.kept / self._from_top(folder)).is_dir():
                remove_path(folder)
                clone_dependency(installed, folder, None)
        return made

    def _copy_from_checkout(self, folder: Path) -> None:
        location = self._workspace.location
        remove_path(folder)
        if (source := location.in_checkout(folder)).is_dir():
            with self._swap.filling(self._from_top(folder)):
                clone_dependency(
                    source, folder, None if location.mounted else Relocation(location.checkout, location.copy)
                )

    def _from_top(self, path: Path | str) -> str:
        return str((self._root / path).relative_to(self._workspace.location.copy))


BranchSite = OnBranchLayer | SwappedInCopy


def branch_site(runtime: Runtime) -> BranchSite:
    return OnBranchLayer(runtime) if runtime.sandbox.has_layers else SwappedInCopy(runtime)


def _installed_in(runtime: Runtime, top: Path) -> list[str]:
    """The dependency folders in a folder that stands for the workspace, unless the project itself has them."""
    layout, start, found = runtime.workspace.layout, runtime.state.start, list[str]()
    for folder, names, _ in os.walk(top):
        paths = {name: os.path.relpath(f"{folder}/{name}", top) for name in names if is_folder(Path(folder, name))}
        paths = {name: path for name, path in paths.items() if name not in CACHE_FOLDERS}
        paths = {
            name: path for name, path in paths.items() if path not in (*layout.large_ignored, *layout.repositories)
        }
        names[:] = [name for name in paths if not is_dependency(f"{folder}/{name}")]
        found += [path for name, path in paths.items() if name not in names and any((top / path).iterdir())]
    return [path for path in found if not runtime.workspace.snapshots.lookup(start, path)]


def _caches_among(runtime: Runtime, top: Path, paths: list[str]) -> list[str]:
    """The paths to keep as caches. After the baseline, no dependency folder, which could swap the test runner."""
    layout = runtime.workspace.layout
    paths = [
        path
        for path in paths
        if not is_within(path, (*layout.dependencies, *layout.large_ignored, *layout.repositories))
    ]
    return [path for path in paths if not (runtime.state.baselined and is_dependency(f"{top}/{path}"))]

"""How a command sees the dependency folders. No command changes the user's own, unless a person allowed it to.

On a branch each is a stack: the checkout's folder, then what `setup` made of it, then the worker's own layer, which
only the worker sees. Without layers, the worker and the checks each have a copy.
"""

from __future__ import annotations

import hashlib
import os
from contextlib import suppress
from pathlib import Path
from typing import Literal

from ..files.location import BUILD_CACHES_OF_DEPENDENCIES
from ..files.path_classes import is_within
from ..files.workspace import Workspace
from .bubblewrap import can_discard
from .capabilities import capabilities
from .folders import clone_tree, remove_tree
from .layers import Layer, Stack, drop_shadowing, find_in
from .stores import package_stores, pnpm_store
from .toolchains import SYSTEM
from .view import Bind, View

Viewer = Literal["worker", "setup", "check"]  # a declared tool sees what a check does

# Tools that merely use node_modules write in these.
_NODE_CACHES = (".cache", ".tmp", ".vite", ".vite-temp", ".vitest")


class Dependencies:
    def __init__(self, workspace: Workspace, layers: Path, *, has_layers: bool) -> None:
        self._workspace, self._state, self._layers = workspace, workspace.state, layers
        self._are_stacked = has_layers and not workspace.is_shared

    def show(self, view: View, viewer: Viewer) -> None:
        """Adds the dependency folders to a view."""
        workspace, mounts = self._workspace, capabilities(self._state.sandbox).mounts
        stores = self._stores_to_install_in(view) if mounts and not workspace.is_shared else []
        view.read = [path for path in view.read if {*stores}.isdisjoint(path.parents)]
        if self._are_stacked:
            folders = [folder for folder in workspace.dependency_folders if not folder.is_symlink()]
            view.stacks += filter(None, (self._stack(folder, viewer) for folder in (*folders, *stores)))
            return
        view.binds += [Bind(store, self._copy_of(store, viewer), viewer != "check") for store in stores]
        if self.may_change(viewer):  # they are copies, which are swapped for the checks
            view.write += [folder for folder in self.copies() if not folder.is_relative_to(workspace.root)]
        elif mounts:
            for folder in view.dependencies:
                _guard(view, folder)

    def may_change(self, viewer: Viewer) -> bool:
        """Whether the viewer may write in the copies of the dependency folders that a run with no layers has."""
        return viewer == "setup" or (viewer == "worker" and self._workspace.may_install)

    def copies(self) -> list[Path]:
        """The dependency folders that are the private copy's own, and not the checkout's or links."""
        location, folders = self._workspace.location, self._workspace.dependency_folders
        return [folder for folder in folders if folder not in location.borrowed and not folder.is_symlink()]

    def source(self, path: Path, viewer: Viewer) -> Path:
        """The file on disk that a command finds at this path. It does not exist if the command would find none."""
        workspace = self._workspace
        own = workspace.location.in_copy(path)
        folder = next((folder for folder in workspace.dependency_folders if folder in own.parents), None)
        if not self._are_stacked or not folder or folder.is_symlink():
            return workspace.location.source(path)
        top = [self._layer("worker", folder).files] if viewer == "worker" else []
        return find_in([*self._beneath(folder, self._state.setup.installed), *top], str(own.relative_to(folder)))

    def layer_of_setup(self, folder: Path) -> Layer:
        """Where the `setup` that is running puts what it makes of a dependency folder."""
        return self._layer(f"setup/{self._state.setup.began}", folder)

    def finish_setup(self) -> None:
        """Shows the worker what `setup` has just installed, and deletes its earlier results."""
        latest = self._layers / f"setup/{self._state.setup.installed}"
        for earlier in (folder for folder in self._layers.glob("setup/*") if folder != latest):
            remove_tree(earlier)
        for made in latest.glob("*"):
            drop_shadowing(Layer(self._layers / "worker" / made.name).files, Layer(made).files)

    def _stack(self, folder: Path, viewer: Viewer) -> Stack | None:
        beneath = self._beneath(folder, 0 if viewer == "setup" else self._state.setup.installed)
        if not beneath and folder.is_relative_to(self._workspace.location.copy):
            return None  # so a command can make the folder afresh
        writes = {"worker": self._layer("worker", folder), "setup": self.layer_of_setup(folder)}.get(viewer)
        return Stack(folder, tuple(beneath or [self._layer("empty").create().files]), writes and writes.create())

    def _beneath(self, folder: Path, setup: int) -> list[Path]:
        location, made = self._workspace.location, self._layer(f"setup/{setup}", folder).files
        is_store = not folder.is_relative_to(location.copy)
        source = folder if is_store else location.in_checkout(folder)
        users = [source] if (is_store or folder in location.borrowed) and source.is_dir() else []
        no_caches = [] if is_store else [self._no_caches()]
        stacked = [*users, *no_caches, *([made] if made.is_dir() else [])]
        return [] if stacked == no_caches else stacked

    def _no_caches(self) -> Path:
        """A layer that hides what the user's tools have made of the checkout's own files."""
        if not (layer := Layer(self._layers / "no-caches")).files.exists():
            layer.create().hide(BUILD_CACHES_OF_DEPENDENCIES)
        return layer.files

    def _stores_to_install_in(self, view: View) -> list[Path]:
        """The package stores that get layers, or else copies. The others stay read-only."""
        goal, checkout = self._state.goal, self._workspace.location.checkout
        read_only = (*SYSTEM, *map(str, view.read))  # no mount point can be made in these

        def is_wanted(store: Path, manifest: str) -> bool:
            if self._are_stacked:
                return bool(goal.setup or goal.allow.hosts) and (not store.is_dir() or can_discard(store))
            return bool(goal.setup and goal.allow.hosts) and self._project_has(manifest)  # a copy takes time and room

        return [
            store
            for store, manifest in package_stores(self._state.env).items()
            if not store.is_relative_to(checkout) and (store.is_dir() or not is_within(str(store), read_only))
            if is_wanted(store, manifest)
        ]

    def _project_has(self, name: str) -> bool:
        root, copy = self._workspace.root, self._workspace.location.copy
        return any((folder / name).is_file() for folder in (root, *root.parents) if folder.is_relative_to(copy))

    def _copy_of(self, store: Path, viewer: Viewer) -> Path:
        """Makes the copy at its first use. `setup` starts from the user's store, and the worker from its result."""
        setup = self._state.setup
        by_setup = self._layer(f"setup/{setup.began if viewer == 'setup' else setup.installed}", store)
        if not by_setup.files.exists():
            # pnpm's store can be huge, and what the project has from it is in node_modules too.
            _fill(by_setup.files, store.resolve() if store.is_dir() and store != pnpm_store(self._state.env) else None)
        if viewer != "worker":
            return by_setup.files
        if not (own := by_setup.folder / "worker").exists():
            _fill(own, by_setup.files)
        return own

    def _layer(self, owner: str, folder: Path | None = None) -> Layer:
        name = hashlib.sha256(os.fsencode(folder)).hexdigest()[:12] if folder else ""
        return Layer(self._layers / owner / name)


def _fill(folder: Path, source: Path | None) -> None:
    """Makes a folder that is a copy of `source`, or empty. It appears only once it is whole."""
    if not source:
        folder.mkdir(parents=True)
        return
    remove_tree(draft := folder.with_name("draft"))
    clone_tree(source, draft)
    draft.rename(folder)


def _guard(view: View, folder: Path) -> None:
    """Throws away what a command writes in a dependency folder. With no overlays, only its caches can be written."""
    source = view.location.source(folder)
    if can_discard(source):
        view.stacks.append(Stack(folder, (source,)))
        return
    view.unwritable.append(folder)
    for name in _NODE_CACHES if folder.name == "node_modules" else ():
        with suppress(OSError):
            (source / name).mkdir(exist_ok=True)  # a place to mount an empty folder
            view.masked += [] if (source / name).is_symlink() else [folder / name]

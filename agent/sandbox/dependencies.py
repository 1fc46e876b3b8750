"""Gives each tree a writable view of the dependency folders and package stores. No command changes the user's own.

A view is of the user's folder, with what `setup` made of it. Only the worker's view, and that of `setup`, keep what is
written there. With overlays the tree's own folder holds just those writes. Without them it holds a whole copy.
"""

import hashlib
import json
import os
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from ...store.goal.contract import Goal
from ...store.records import Layout
from ..ecosystems.ecosystem import Store
from ..ecosystems.table import ECOSYSTEMS, package_stores, words
from ..files.check_tree import CheckTree
from ..files.disk import clone_tree, is_folder, make_folder, remove_path, remove_tree
from ..files.path_classes import CACHE_FOLDERS
from ..files.project import merge_layouts
from ..files.relocation import Relocation
from ..files.snapshots.survey import is_dependency
from ..files.tree import Tree
from ..paths import is_within
from .layers import Layer, Stack, drop_shadowing, find_in, hide
from .toolchains import SYSTEM
from .view import Bind, Confinement, Location, Role, View

_BUILD_CACHES = words(each.dependency_caches for each in ECOSYSTEMS)
_SCRATCH = {*CACHE_FOLDERS, *_BUILD_CACHES, *words(each.dependency_scratch for each in ECOSYSTEMS)}


class Dependencies:
    def __init__(self, confinement: Confinement, goal: Goal, env: dict[str, str], setup_tree: CheckTree) -> None:
        self._confinement = confinement
        self.goal = goal
        self._env = env
        self._setup = setup_tree
        self._project = setup_tree.project
        self._made_by_setup = setup_tree.home / "installed.json"  # there only while the last `setup` stands
        self._fingerprints: dict[Path, int] = {}  # of the folders that copies are made from
        with suppress(OSError, ValueError):
            self._add(json.loads(self._made_by_setup.read_bytes()) if goal.setup else [])

    @property
    def has_setup(self) -> bool:
        """Whether there is a result of `setup` for commands to see."""
        return bool(self.goal.setup) and self._made_by_setup.exists()

    def show(self, view: View, tree: Tree, location: Location, role: Role, secrets: Collection[str]) -> None:
        """Adds the dependency folders and the stores to a command's view, with these secrets empty."""
        for name in self._folders():
            inside = [path.removeprefix(f"{name}/") for path in secrets if path.startswith(f"{name}/")]
            self._show_folder(view, tree, location.seen_at / name, name, role, inside)
        for store in self._stores_to_install_in(view):
            view.read = [path for path in view.read if not path.is_relative_to(store.path)]
            self._show_store(view, tree, store, role)

    def find(self, tree: Tree, path: str, role: Role) -> Path:
        """The file on disk that a command finds at a path from the top of its tree. It may not exist."""
        name = next((name for name in self._folders() if path.startswith(f"{name}/")), None)
        if name is None or self._is_source(tree, path):
            return tree.top / path
        sources = self._sources(self._project.checkout / name, self._setup.top / name, role)
        own = [tree.top / name]
        if not self._has_layers:
            sources = [] if own[0].is_dir() else sources[-1:]  # the copy is made before the first command
        elif role != "worker":
            own = []
        return find_in([*sources, *own], path.removeprefix(f"{name}/"))

    def begin_setup(self) -> None:
        """Takes away what the last `setup` installed, since each starts from the user's dependencies."""
        self._made_by_setup.unlink(missing_ok=True)
        self._fingerprints.clear()
        remove_tree(self._setup.home / "layers")
        for name in self._folders():
            remove_path(self._setup.top / name)

    def finish_setup(self, worker: Tree | None) -> list[str]:
        """Shows what `setup` installed to all later commands. Returns the dependency folders, from the top."""
        self._setup.snapshot()
        self._add([found for path in self._setup.latest.new for found in _dependency_folders(self._setup.top, path)])
        self._made_by_setup.write_text(json.dumps(self._folders()))
        if worker and self._has_layers:
            installed = [(worker.top / name, self._setup.top / name) for name in self._folders()]
            for store in package_stores(self._env):
                installed.append((_beside_tree(worker, store.path), _beside_tree(self._setup, store.path)))
            for own, by_setup in installed:
                if is_folder(by_setup):
                    drop_shadowing(own, by_setup)
            for name in self._folders():
                worker.put_back_sources(name)
        return self._folders()

    @cached_property
    def _has_layers(self) -> bool:
        return self._confinement.can_layer(self._project.checkout)

    def _add(self, folders: list[str]) -> None:
        self._project.layout = merge_layouts(self._project.layout, Layout(dependencies=tuple(folders)))

    def _folders(self) -> list[str]:
        """The dependency folders, except those that are links: a snapshot holds a link as it is."""
        return [name for name in self._project.layout.dependencies if not (self._project.checkout / name).is_symlink()]

    def _is_source(self, tree: Tree, path: str) -> bool:
        """Whether a file in a dependency folder is one that git tracks, of which each tree has its own version."""
        project = self._project
        snapshots = filter(None, (project.start, tree.current))
        return any(project.snapshots.find(project.whole(snapshot), path) for snapshot in snapshots)

    def _sources(self, users: Path, by_setup: Path, role: Role) -> list[Path]:
        """The folders that a view is made of, the lowest first."""
        folders = [users, by_setup] if self.has_setup and role != "setup" else [users]
        return [folder for folder in folders if folder.is_dir()]

    def _show_folder(self, view: View, tree: Tree, at: Path, name: str, role: Role, secrets: list[str]) -> None:
        own = tree.top / name
        users = self._project.checkout / name
        sources = self._sources(users, self._setup.top / name, role)
        keeps_writes = role in ("worker", "setup")
        has_sources = bool(tree.sources_in(name, self._project.start))
        if own.is_symlink() or own.is_file() or not (sources or keeps_writes or has_sources):
            remove_path(own)
        if not sources or not make_folder(tree.top, name):
            return
        if self._has_layers:
            if sources[0] == users:
                sources.insert(1, _hiding_layer(tree, secrets))
            if has_sources:
                sources.append(self._without_sources(tree, name))
            if has_sources and not keeps_writes:
                sources.append(own)
            writes = Layer(own, _beside_tree(tree, users)).create() if keeps_writes else None
            view.stacks.append(Stack(at, tuple(sources), writes))
        elif self._copy(sources[-1], own, _beside_tree(tree, users), keeps_writes=keeps_writes, without=secrets):
            tree.empty_secrets(f"{name}/{path}" for path in secrets if (own / path).exists())
            for cache in _BUILD_CACHES:
                remove_path(own / cache)
            if not self._confinement.mounts:
                source_top = self._project.checkout if sources[-1] == users else self._setup.top
                Relocation(source_top, tree.top).apply(own)
            tree.put_back_sources(name)
            self._record_copy(sources[-1], own, _beside_tree(tree, users), secrets)

    def _show_store(self, view: View, tree: Tree, store: Store, role: Role) -> None:
        own = _beside_tree(tree, store.path)
        sources = self._sources(store.path, _beside_tree(self._setup, store.path), role)
        keeps_writes = role in ("worker", "setup")
        empty = tree.home / "layers/empty"
        empty.mkdir(parents=True, exist_ok=True)
        if self._has_layers:
            writes = Layer(own, own.with_suffix(".work")).create() if keeps_writes else None
            view.stacks.append(Stack(store.path, tuple(sources or [empty]), writes))
            return
        source = sources[-1].resolve() if sources else empty
        if not keeps_writes:
            view.binds.append(Bind(store.path, source))
            return
        if source == store.path.resolve() and not store.is_copied:
            source = empty
        if self._copy(source, own, own.with_suffix(".record"), keeps_writes=True):
            self._record_copy(source, own, own.with_suffix(".record"))
        view.binds.append(Bind(store.path, own, is_writable=True))

    def _copy(self, source: Path, own: Path, record: Path, *, keeps_writes: bool, without: Sequence[str] = ()) -> bool:
        """Copies a folder, unless the last copy of it is still good. Says whether it did."""
        if source not in self._fingerprints:
            self._fingerprints[source] = _fingerprint(source)
        with suppress(OSError, ValueError, KeyError):
            made = json.loads(record.read_bytes())
            is_current = made["source"] == [str(source), self._fingerprints[source], str(own)] and any(own.iterdir())
            is_current = is_current and made["without"] == list(without)
            if is_current and (keeps_writes or made["copy"] == _fingerprint(own)):
                return False
        remove_path(record)
        remove_path(own)
        clone_tree(source, own)
        return True

    def _record_copy(self, source: Path, own: Path, record: Path, without: Sequence[str] = ()) -> None:
        record.parent.mkdir(exist_ok=True)
        made = {"source": [str(source), self._fingerprints[source], str(own)], "copy": _fingerprint(own)}
        record.write_text(json.dumps({**made, "without": without}))

    def _without_sources(self, tree: Tree, name: str) -> Path:
        """A layer that hides the user's version of the tracked files in a folder, which the tree may have deleted."""
        layer = _beside_tree(tree, self._project.checkout / name).with_suffix(".tracked")
        for path in tree.sources_in(name, self._project.start):
            file = layer / path.removeprefix(f"{name}/")
            hide(file.parent, file.name)
        return layer

    def _stores_to_install_in(self, view: View) -> list[Store]:
        """The package stores of which a command gets a view of its own. The others stay read-only."""
        if not (self._confinement.mounts and (self.goal.setup or self.goal.allow.hosts)):
            return []
        read_only = {*SYSTEM, *map(str, view.read)}  # no mount point can be made in these
        wanted: list[Store] = []
        for store in package_stores(self._env):
            if store.path.is_relative_to(self._project.checkout):
                continue
            if not store.path.is_dir() and is_within(str(store.path), read_only):
                continue
            if self._has_layers:
                is_wanted = not store.path.is_dir() or self._confinement.can_discard(store.path)
            else:  # a copy takes time and room
                is_wanted = bool(self.goal.setup and self.goal.allow.hosts) and self._project_has(store.manifest)
            if is_wanted:
                wanted.append(store)
        return wanted

    def _project_has(self, name: str) -> bool:
        workspace = self._project.workspace
        folders = (workspace, *workspace.parents)
        return any((folder / name).is_file() for folder in folders if folder.is_relative_to(self._project.checkout))


def _hiding_layer(tree: Tree, secrets: list[str]) -> Path:
    """A layer that empties these files, and hides what the user's tools have made of their own sources."""
    layer = _beside_tree(tree, Path("hiding", *secrets))
    for name in _BUILD_CACHES:
        hide(layer, name)
    for name in secrets:
        if make_folder(layer, str(Path(name).parent)):
            (layer / name).touch()
    return layer


def _beside_tree(tree: Tree, folder: Path) -> Path:
    """A place beside a tree for what it keeps about one of the user's folders."""
    return tree.home / "layers" / hashlib.sha256(os.fsencode(folder)).hexdigest()[:12]


def _dependency_folders(top: Path, path: str) -> list[str]:
    """Those at or below a path."""
    if not is_folder(top / path):
        return []
    if is_dependency(f"{top}/{path}"):
        return [path]
    return [found for entry in (top / path).iterdir() for found in _dependency_folders(top, f"{path}/{entry.name}")]


def _fingerprint(folder: Path) -> int:
    """Changes when any file below does. It adds up their times of last change, which no program can set."""
    total = 0
    waiting = [str(folder)]
    while waiting:
        with suppress(OSError), os.scandir(waiting.pop()) as listing:
            for entry in listing:
                if entry.name in _SCRATCH:
                    continue
                if entry.is_dir(follow_symlinks=False):
                    waiting.append(entry.path)
                else:
                    total += entry.stat(follow_symlinks=False).st_ctime_ns
    return total

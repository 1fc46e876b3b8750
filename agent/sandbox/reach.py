"""Which paths a command may read and write: its tree, the toolchains, and what the goal grants."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from ...store.goal.contract import Permissions
from ..ecosystems.table import ECOSYSTEMS
from ..ecosystems.user import User
from ..files.path_classes import is_dot_env
from ..files.project import Project
from ..files.tree import Tree
from ..paths import is_within
from .environment import users_environment
from .toolchains import SYSTEM, outside, toolchain_paths
from .view import Bind, Location, View


class Toolchains(NamedTuple):
    paths: list[Path]  # with the other checkouts that are installed as editable
    secrets: list[Path]  # at the top of those checkouts


def find_toolchains(project: Project, env: dict[str, str]) -> Toolchains:
    """Looks only at the user's own folder, since what the worker installs must not choose what it reads."""
    checkout = project.checkout
    home = User(env).home
    users_env = users_environment(env, project)
    linked = [path for each in ECOSYSTEMS for path in each.linked_sources(users_env)]
    sources = outside(checkout, home, [path for path in linked if not path.is_relative_to(checkout)])
    paths = outside(checkout, home, toolchain_paths(checkout, env, project.layout.dependencies) + sources)
    candidates = [path for source in sources for path in source.glob(".env*")]
    return Toolchains(paths, [path for path in candidates if is_dot_env(path.name) and path.is_file()])


def borrowed_paths(project: Project) -> list[str]:
    """The paths that no tree has a copy of, and at which the user's own files show."""
    start = project.whole(project.start)
    return [name for name in project.layout.large_ignored if not project.snapshots.lookup(start, name)]


def add_read_only_parts(view: View, tree: Tree, location: Location) -> None:
    """Adds the tree's git, its nested repositories, and the user's large files."""
    project = tree.project
    if project.git_files:
        view.binds.append(Bind(location.seen_at / ".git", tree.top / ".git"))
    if project.git_files and project.git_objects:
        view.read += [tree.objects, *_alternates(project.git_objects)]
    borrowed = borrowed_paths(project)
    for name in project.layout.large_ignored:
        source = (project.checkout if name in borrowed else tree.top) / name
        if _is_there_behind_no_link(source):
            view.binds.append(Bind(location.seen_at / name, source))


def add_reads(view: View, location: Location, paths: Iterable[str]) -> None:
    view.read += [path for path in map(Path, paths) if not _in_tree(path, location)]


def add_writes(view: View, tree: Tree, location: Location, paths: Iterable[str]) -> None:
    project = tree.project
    for path in map(Path, paths):
        source = _in_tree(path, location)
        if source is None:
            view.write.append(path)
        elif not source.is_relative_to(tree.root) and _is_there_behind_no_link(source):
            view.binds.append(Bind(location.as_seen(path), source, is_writable=True))
        # Off a branch, the goal may let a command change one of the user's large files.
        is_borrowed = is_within(os.path.relpath(path, project.checkout), borrowed_paths(project))
        if is_borrowed and path.exists() and not project.point:
            view.binds.append(Bind(location.as_seen(path), path, is_writable=True))


def add_masks(view: View, checkout: Path, private: Iterable[Path], permissions: Permissions) -> None:
    """Hides the private paths that lie in a folder which the command can see, unless they are granted to it."""
    visible = {*map(str, (*view.read, *view.write)), *SYSTEM}
    granted = {os.path.realpath(path) for path in permissions.granted_paths}
    for path in sorted({os.path.realpath(path) for path in private} - granted - visible):
        if is_within(path, visible) and os.path.lexists(path) and not Path(path).is_relative_to(checkout):
            view.masked.append(Path(path))


def _in_tree(path: Path, location: Location) -> Path | None:
    """The tree's own path for one that lies in the project, or that a link leads there."""
    for spelling in (path, Path(os.path.realpath(path))):
        found = location.in_tree(spelling)
        if found.is_relative_to(location.top):
            return found
    return None


def _is_there_behind_no_link(path: Path) -> bool:
    return path.exists() and path.resolve() == path


def _alternates(objects: Path) -> list[Path]:
    """The object folders that a repository made with `git clone --shared` or `--reference` uses besides its own."""
    listed = objects / "info/alternates"
    if not listed.is_file():
        return []
    return [Path(line) for line in listed.read_text().splitlines() if line.startswith("/")]

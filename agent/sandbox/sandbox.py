"""Runs a goal's commands, each in a private tree and confined to what it may reach. It needs no log."""

from __future__ import annotations

import os
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from ...store.goal.contract import Goal, Permissions
from ...store.home import Home
from ...store.records import Layout, SandboxKind
from ..ecosystems.table import ECOSYSTEMS
from ..ecosystems.user import User
from ..files.disk import remove_tree
from ..files.path_classes import is_secret, is_within
from ..files.project import Project
from ..files.tree import CheckTree, Tree
from ..interrupts import Interrupts
from .confined import Confined
from .dependencies import Dependencies
from .environment import as_seen, command_environment, confined_variables, online_variables, project_environment
from .layers import Stack
from .network.hosts import Hosts, registries_for
from .process import Finished
from .secrets import lent_secrets, redacted
from .selection import check_enforces_hosts, choose_sandbox, confinement_of
from .tool_folders import add_tool_folders, git_config_for
from .toolchains import SYSTEM, installation, outside, toolchain_paths
from .view import Bind, Location, Role, View

SHELL = ["/bin/bash" if Path("/bin/bash").exists() else "/bin/sh", "-c"]
NO_PERMISSIONS = Permissions()
_MOST_LINKS = 40  # on the way to one file, as in the kernel


class Sandbox:
    def __init__(
        self,
        kind: SandboxKind,
        goal: Goal,
        env: dict[str, str],
        project: Project,
        *,
        home: Home,
        folder: Path,
        hosts: Hosts,
        interrupts: Interrupts,
    ) -> None:
        """`folder` holds its trees, caches and temporary files. `env` is what was kept of the user's shell."""
        check_enforces_hosts(goal, kind)
        self.kind: SandboxKind = kind
        self.goal = goal
        self.env = env
        self.project = project
        self.home = home
        self.folder = folder
        self.hosts = hosts
        self.interrupts = interrupts
        self.tmp = folder / "tmp"  # the worker's own, for the whole run
        self.tmp.mkdir(parents=True, exist_ok=True)
        self.confinement = confinement_of(kind, folder)
        self.check_tree = CheckTree(project, folder / "checks")
        self.setup_tree = CheckTree(project, folder / "setup")
        self.dependencies = Dependencies(self.confinement, goal, env, self.setup_tree)
        self._toolchains: dict[Layout, tuple[list[Path], list[Path]]] = {}

    @classmethod
    def for_goal(cls, goal: Goal, env: dict[str, str], project: Project, home: Home, folder: Path) -> Sandbox:
        """The best sandbox that works here, for commands that are no part of a run."""
        kind = choose_sandbox(goal, home.settings())
        hosts = Hosts(goal, registries_for(goal, env))
        return cls(kind, goal, env, project, home=home, folder=folder, hosts=hosts, interrupts=Interrupts())

    def replan(self, goal: Goal, hosts: Hosts | None = None) -> None:
        """Holds later commands to another goal."""
        check_enforces_hosts(goal, self.kind)
        if hosts or goal.allow.hosts != self.goal.allow.hosts:
            self.hosts = hosts or Hosts(goal, registries_for(goal, self.env))
        self.goal = goal
        self.dependencies.goal = goal

    def hand_check_tree_to(self, folder: Path) -> None:
        """Gives the checks' tree, with its builds, to another sandbox that has none. Builds name the path they saw."""
        if self.confinement.mounts and self.check_tree.exists and not (folder / "checks").exists():
            folder.mkdir(parents=True, exist_ok=True)
            self.check_tree.home.rename(folder / "checks")

    def location(self, tree: Tree) -> Location:
        """With mounts a tree stands at the user's own path, so that what they have installed leads to it."""
        checkout = self.project.checkout
        return Location(checkout, tree.top, checkout if self.confinement.mounts else tree.top)

    def workspace_as_seen(self, tree: Tree) -> Path:
        return self.location(tree).as_seen(tree.root)

    @property
    def tmp_as_seen(self) -> Path:
        return Path("/tmp") if self.confinement.mounts else self.tmp

    def environment(self, tree: Tree) -> dict[str, str]:
        """The frozen variables, as a command in this tree gets them."""
        return project_environment(self.env, self.project, self.location(tree))

    def fresh_scratch(self) -> Path:
        """An empty folder for a command that is not the worker's, where the worker can have left nothing."""
        scratch = self.folder / "scratch"
        remove_tree(scratch)
        (scratch / "tmp").mkdir(parents=True)
        return scratch

    def run(
        self,
        tree: Tree,
        argv: list[str],
        seconds: float,
        *,
        role: Role = "worker",
        permissions: Permissions = NO_PERMISSIONS,
        scratch: Path | None = None,
        env: Mapping[str, str] = {},
        discard_writes: bool = False,
    ) -> Finished:
        """Runs a command to its end. With `discard_writes` the tree stays as it was, where overlays can do that."""
        if role != "worker":
            scratch = scratch or self.fresh_scratch()
        view = self._view(tree, role, permissions, scratch, discard_writes=discard_writes)
        variables = self._variables(view, tree, role, permissions) | dict(env)
        argv = [as_seen(word, self.location(tree)) for word in argv]
        with lent_secrets(tree, self.goal, permissions, role) as readable:
            if not self.confinement.confines:
                readable = [*readable, *(self.project.checkout / name for name in self.project.layout.secrets)]
            try:
                finished = self.confinement.run(view, argv, variables, seconds, self.interrupts)
            finally:
                refused_hosts = self.hosts.take_refusals()
        return Finished(finished.code, redacted(finished.output, readable), refused_hosts)

    def start(
        self,
        tree: Tree,
        argv: list[str],
        env: Mapping[str, str],
        *,
        stdin: str,
        port: int,
        reads: list[Path],
        own: Path,
    ) -> Confined:
        """Starts an outside agent with the reach of the worker's commands, a folder of its `own` and a port to call."""
        program = installation(Path(argv[0]), self.project.checkout, self.env)
        permissions = Permissions(reads=tuple(map(str, [*program, *reads])), writes=(str(own),))
        view = self._view(tree, "worker", permissions, None, discard_writes=False)
        variables = self._variables(view, tree, "worker", permissions) | dict(env)
        with lent_secrets(tree, self.goal, NO_PERMISSIONS, "worker"):
            return self.confinement.start(view, argv, variables, stdin=stdin, ports=[port])

    def find(self, tree: Tree, path: Path, role: Role = "worker") -> Path:
        """The file on disk that a command finds at a path in its tree. It does not exist if the command finds none."""
        if not path.is_relative_to(tree.top):
            return path
        name = str(path.relative_to(tree.top))
        if is_within(name, self._borrowed()):
            return self.project.checkout / name
        return self.dependencies.find(tree, name, role)

    def resolve(self, tree: Tree, path: Path, role: Role = "worker") -> Path:
        """Follows symlinks as a command would, so that none leads from a tree back into the user's folder."""
        location = self.location(tree)
        resolved = Path("/")
        rest = list(location.in_checkout(path).parts[1:])
        links = 0
        while rest:
            resolved = location.in_checkout(Path(os.path.normpath(resolved / rest.pop(0))))
            on_disk = self.find(tree, location.in_tree(resolved), role)
            if os.path.islink(on_disk) and links < _MOST_LINKS:  # noqa: PTH114 (Path's can raise)
                links += 1
                resolved = resolved.parent
                rest = [*on_disk.readlink().parts, *rest]
        return location.in_tree(resolved)

    def toolchains(self) -> tuple[list[Path], list[Path]]:
        """The toolchains and editable installs, and the secrets that lie at the top of those other checkouts."""
        layout = self.project.layout
        if layout not in self._toolchains:
            checkout = self.project.checkout
            home = User(self.env).home
            # These are the user's own: what the worker installs must not choose what it reads.
            env = project_environment(self.env, self.project, Location(checkout, checkout, checkout))
            linked = [path for each in ECOSYSTEMS for path in each.linked_sources(env)]
            sources = outside(checkout, home, [path for path in linked if not path.is_relative_to(checkout)])
            found = outside(checkout, home, toolchain_paths(checkout, self.env, layout.dependencies) + sources)
            secrets = [path for source in sources for path in source.glob(".env*") if is_secret(path.name)]
            self._toolchains[layout] = found, [path for path in secrets if path.is_file()]
        return self._toolchains[layout]

    def _borrowed(self) -> list[str]:
        """The paths that no tree has a copy of, and at which the user's own files show."""
        project = self.project
        large = project.layout.large_ignored
        return [name for name in large if not project.snapshots.lookup(project.whole(project.start), name)]

    def _view(
        self, tree: Tree, role: Role, permissions: Permissions, scratch: Path | None, *, discard_writes: bool
    ) -> View:
        self.project.check_is_there()
        tree.update_git()
        self.confinement.prepare(tree, self._borrowed())
        location = self.location(tree)
        tmp = scratch / "tmp" if scratch else self.tmp
        view = View(location.as_seen(tree.root), tmp, User(self.env).home, tmp_lasts=not scratch)
        view.network = permissions.network or (role == "setup" and not self.confinement.confines)
        view.read += self.toolchains()[0]
        if scratch:
            view.write.append(scratch)
        writable = tree.top if role == "setup" else tree.root  # `setup` may hoist dependencies above the workspace
        if writable != tree.top:
            view.binds.append(Bind(location.seen_at, tree.top))
        if discard_writes and self.confinement.can_discard(writable):
            view.stacks.append(Stack(location.as_seen(writable), (writable,)))
        else:
            view.binds.append(Bind(location.as_seen(writable), writable, is_writable=True))
        self._show_read_only_parts(view, tree, permissions)
        self._grant(view, tree, permissions)
        self._mask(view, permissions)
        self.dependencies.show(view, tree, location, role)
        return view

    def _show_read_only_parts(self, view: View, tree: Tree, permissions: Permissions) -> None:
        """Adds the tree's git, its nested repositories, and the user's large files."""
        project = self.project
        seen_at = self.location(tree).seen_at
        borrowed = self._borrowed()
        if project.git_files:
            view.binds.append(Bind(seen_at / ".git", tree.top / ".git"))
            view.read += [tree.objects, *_alternates(project.git_objects)]
        for name in project.layout.large_ignored:
            source = (project.checkout if name in borrowed else tree.top) / name
            if os.path.lexists(source) and source.resolve() == source:
                view.binds.append(Bind(seen_at / name, source))
        if project.point:
            return
        for path in map(Path, permissions.writes):  # off a branch, the goal may let a command change a large file
            if path.exists() and is_within(os.path.relpath(path, project.checkout), borrowed):
                view.binds.append(Bind(self.location(tree).as_seen(path), path, is_writable=True))

    def _grant(self, view: View, tree: Tree, permissions: Permissions) -> None:
        """Adds what the goal allows every command, and what this one may reach besides."""
        location = self.location(tree)
        for paths, is_writable in (((*self.goal.allow.read, *permissions.reads), False), (permissions.writes, True)):
            for path in map(Path, paths):
                source = location.in_tree(path)
                if not source.is_relative_to(tree.top):
                    source = location.in_tree(Path(os.path.realpath(path)))  # a link may lead into the project
                if not source.is_relative_to(tree.top):
                    (view.write if is_writable else view.read).append(path)
                elif is_writable and not source.is_relative_to(tree.root) and source.resolve() == source:
                    view.binds += [Bind(location.as_seen(path), source, is_writable=True)] if source.exists() else []

    def _mask(self, view: View, permissions: Permissions) -> None:
        """Hides other checkouts' secrets, hidden checks and goalkeep's own folders, unless they are granted."""
        hidden = [Path(path) for item in self.goal.checks if item.hidden for path in item.reads]
        paths = [*self.toolchains()[1], *hidden, self.home.state, self.home.config]
        visible = {*map(str, (*view.read, *view.write)), *SYSTEM}
        given = {os.path.realpath(path) for path in (*permissions.reads, *permissions.writes)}
        for path in sorted({os.path.realpath(path) for path in paths} - given - visible):
            is_in_project = Path(path).is_relative_to(self.project.checkout)
            if is_within(path, visible) and os.path.lexists(path) and not is_in_project:
                view.masked.append(Path(path))

    def _variables(self, view: View, tree: Tree, role: Role, permissions: Permissions) -> dict[str, str]:
        """Adds the command's hosts and caches to its view, and returns its variables."""
        registries = self.hosts.registries
        view.read += [path for path in map(Path, registries.paths) if not view.home.is_relative_to(path)]
        if view.network:
            added = registries.env | online_variables()
        else:
            view.hosts = self.hosts.access()
            added = (
                confined_variables(self.goal.allow.hosts, view.hosts.variables if view.hosts else {}) | registries.env
            )
        added |= add_tool_folders(view, self.folder, role, permissions, self.env, self._git_config)
        return command_environment(self.environment(tree) | {"TMPDIR": "/tmp"}, added, self.goal, self.location(tree))

    @cached_property
    def _git_config(self) -> str:
        return git_config_for(self.project.checkout, self.env)


def remove_trees(folder: Path) -> None:
    """Deletes the trees and caches of the sandbox that had this folder."""
    for name in ("copy", "checks", "setup", "layers", "caches", "scratch"):
        remove_tree(folder / name)


def _alternates(objects: Path) -> list[Path]:
    """The object folders that a repository made with `git clone --shared` or `--reference` uses besides its own."""
    listed = objects / "info/alternates"
    return [Path(line) for line in listed.read_text().splitlines() if line.startswith("/")] if listed.is_file() else []

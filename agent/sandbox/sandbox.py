"""Runs a goal's commands, each in a private tree and confined to what it may reach. It needs no log."""

from __future__ import annotations

import copy
import json
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from ...store.goal.contract import Evidence, Goal, Permissions
from ...store.home import Home
from ...store.records import Json, Layout, SandboxKind
from ...store.text import some
from ..ecosystems.user import User
from ..files.check_tree import CheckTree, ProbeTree
from ..files.disk import remove_tree
from ..files.project import Project
from ..files.redaction import Redactor
from ..files.snapshots.limits import fits_in_a_file
from ..files.tree import Tree
from ..interrupts import Interrupts
from ..paths import is_within
from .confined import Confined
from .dependencies import Dependencies
from .environment import as_seen, command_environment, confined_variables, online_variables, project_environment
from .layers import Stack, erasing_writes
from .limits import DiskUse, LimitWatcher
from .network.hosts import Hosts, registries_for
from .process import Finished
from .reach import Toolchains, add_masks, add_read_only_parts, add_reads, add_writes, borrowed_paths, find_toolchains
from .secrets import Secrets
from .selection import check_enforces_hosts, choose_sandbox, confinement_of
from .tool_folders import GIT_CONFIG, add_tool_folders, git_config_for
from .toolchains import installation
from .view import Bind, Location, Role, View

SHELL = ["/bin/bash" if Path("/bin/bash").exists() else "/bin/sh", "-c"]
NO_PERMISSIONS = Permissions()
KILLED = 137
_MOST_LINKS = 40  # on the way to one file, as in the kernel

T = TypeVar("T")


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
        redactor: Redactor | None = None,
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
        self.secrets = Secrets(project, redactor or Redactor(project))
        self._disk_use = DiskUse(folder)
        self._agents_watcher: LimitWatcher | None = None
        self._toolchains: dict[Layout, Toolchains] = {}
        self._trail: Sequence[Json] | None = None  # the list that the file of calls was last written from
        self._trail_length = 0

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
        vars(self).pop("for_review", None)

    @cached_property
    def for_review(self) -> Sandbox:
        """The same reach and dependencies, with no tree, cache or temporary file of the worker's or a check's."""
        apart = copy.copy(self)
        apart.folder = self.folder / "review"
        apart.tmp = apart.folder / "tmp"
        apart.tmp.mkdir(parents=True, exist_ok=True)
        apart.check_tree = ProbeTree(self.project, apart.folder / "checks")
        return apart

    def hand_check_tree_to(self, folder: Path, *, only_builds: bool = False) -> None:
        """Gives the checks' tree, with its builds, to another sandbox that has none.

        With `only_builds` it gets just the caches and the builds that can move. So it does without mounts, since other
        builds name the path that they saw.
        """
        given = self.folder / "checks"
        if not given.exists() or (folder / "checks").exists():
            return
        if only_builds or not self.confinement.mounts:
            caches = given / "caches"
            given = self.folder / "movable"
            remove_tree(given)
            given.mkdir()
            self.check_tree.move_builds_to(given)
            if caches.exists():
                caches.rename(given / "caches")
        folder.mkdir(parents=True, exist_ok=True)
        given.rename(folder / "checks")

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

    def write_trail(self, calls: Sequence[Json]) -> Path:
        """The file from which checks read the worker's calls. For the same list, only the new calls are written."""
        path = self.folder / "trail.jsonl"
        written = self._trail_length if calls is self._trail else 0
        with path.open("a" if written else "w", encoding="utf-8") as file:
            file.writelines(json.dumps(call, ensure_ascii=False) + "\n" for call in calls[written:])
        self._trail = calls
        self._trail_length = len(calls)
        return path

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
        is_hidden = isinstance(permissions, Evidence) and permissions.hidden
        must_erase = is_hidden and not self.confinement.can_discard(tree.root)
        erasing = erasing_writes(tree.top) if must_erase else nullcontext()
        watcher = self._add_watcher(view)
        with self.secrets.lent(tree, self.goal, permissions, role), erasing, watcher.watching():
            try:
                finished = self.confinement.run(view, argv, variables, seconds, self.interrupts)
            finally:
                refused_hosts = self.hosts.take_refusals()
        _give_room_back(watcher, tree)
        code = KILLED if watcher.exceeded else finished.code
        output = self.secrets.redact(finished.output)
        oversized = _undo_oversized(watcher, tree)
        if oversized:
            output += f"\n[{some(oversized)} was deleted: a file in the workspace may have 1 GB at most]\n"
        return Finished(code, output, refused_hosts, watcher.exceeded)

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
        self._agents_watcher = self._add_watcher(view)
        with self.secrets.lent(tree, self.goal, NO_PERMISSIONS, "worker"):
            return self.confinement.start(view, argv, variables, stdin=stdin, ports=[port])

    def hold_agent_to_limits(self, tree: Tree, move: Callable[[], T], end: Callable[[], None]) -> tuple[T, str]:
        """Watches the outside agent during a move. Also returns the limit that it passed, for which it was ended."""
        watcher = self._agents_watcher
        assert watcher
        with watcher.watching():
            result = move()
        if watcher.exceeded:
            end()
            _give_room_back(watcher, tree)
        oversized = _undo_oversized(watcher, tree)
        if oversized:
            end()
            return result, watcher.exceeded or f"1 GB for a file in the workspace, so {some(oversized)} was deleted"
        return result, watcher.exceeded

    def find(self, tree: Tree, path: Path, role: Role = "worker") -> Path:
        """The file on disk that a command finds at a path in its tree. It does not exist if the command finds none."""
        if not path.is_relative_to(tree.top):
            return path
        name = str(path.relative_to(tree.top))
        if is_within(name, borrowed_paths(self.project)):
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

    def toolchains(self) -> Toolchains:
        layout = self.project.layout
        if layout not in self._toolchains:
            self._toolchains[layout] = find_toolchains(self.project, self.env)
        return self._toolchains[layout]

    def _add_watcher(self, view: View) -> LimitWatcher:
        limits = self.goal.limits.over(self.home.settings().limits)
        view.watcher = LimitWatcher(limits, self._disk_use, view.tmp, view.writable)
        return view.watcher

    def _view(
        self, tree: Tree, role: Role, permissions: Permissions, scratch: Path | None, *, discard_writes: bool
    ) -> View:
        self.project.check_is_there()
        tree.update_git()
        self.confinement.prepare(tree, borrowed_paths(self.project))
        location = self.location(tree)
        tmp = scratch / "tmp" if scratch else self.tmp
        view = View(location.as_seen(tree.root), tmp, User(self.env).home, tmp_lasts=not scratch)
        view.network = permissions.network or (role == "setup" and not self.confinement.confines)
        view.read += self.toolchains().paths
        if scratch:
            view.write.append(scratch)
        writable = tree.top if role == "setup" else tree.root  # `setup` may hoist dependencies above the workspace
        if writable != tree.top:
            view.binds.append(Bind(location.seen_at, tree.top))
        if discard_writes and self.confinement.can_discard(writable):
            view.stacks.append(Stack(location.as_seen(writable), (writable,)))
        else:
            view.binds.append(Bind(location.as_seen(writable), writable, is_writable=True))
        add_read_only_parts(view, tree, location)
        add_reads(view, location, (*self.goal.allow.read, *permissions.reads))
        add_writes(view, tree, location, permissions.writes)
        hidden = [Path(path) for item in self.goal.checks if item.hidden for path in item.reads]
        private = [*self.toolchains().secrets, *hidden, self.home.state, self.home.config]
        add_masks(view, self.project.checkout, private, permissions)
        withheld = self.secrets.withheld_in_users_folders(permissions)
        borrowed = borrowed_paths(self.project)
        view.masked += [location.seen_at / name for name in withheld if is_within(name, borrowed)]
        self.dependencies.show(view, tree, location, role, withheld)
        view.link_aliases_of(self.project.checkout, besides=tree.objects)
        return view

    def _variables(self, view: View, tree: Tree, role: Role, permissions: Permissions) -> dict[str, str]:
        """Adds the command's hosts and caches to its view, and returns its variables."""
        registries = self.hosts.registries
        view.read += [path for path in map(Path, registries.paths) if not view.home.is_relative_to(path)]
        if view.network:
            added = registries.env | online_variables()
        else:
            view.hosts = self.hosts.access()
            proxy = view.hosts.variables if view.hosts else {}
            added = confined_variables(self.goal.allow.hosts, proxy) | self.hosts.registry_variables()
        files = {GIT_CONFIG: self._git_config, **registries.files}
        added |= add_tool_folders(view, self.folder, role, permissions, self.env, files)
        return command_environment(self.environment(tree) | {"TMPDIR": "/tmp"}, added, self.goal, self.location(tree))

    @cached_property
    def _git_config(self) -> str:
        return git_config_for(self.project.checkout, self.env)


def _give_room_back(watcher: LimitWatcher, tree: Tree) -> None:
    """Deletes what a command filled the disk with. A source file that it wrote over is put back."""
    tree.undo(path for path in watcher.give_room_back() if path.is_relative_to(tree.top))


def _undo_oversized(watcher: LimitWatcher, tree: Tree) -> list[str]:
    """A file that no snapshot can hold would end the run."""
    return [] if fits_in_a_file(watcher.growth) else tree.undo_oversized()

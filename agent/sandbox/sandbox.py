"""Runs every command of a run, confined to what that command may reach."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path

from ...store.goal.contract import Permissions
from ...store.log.journal import Journal
from ...store.records import Layout
from ..ecosystems.python import Sources, linked_sources
from ..files.path_classes import is_secret
from ..files.workspace import Workspace
from ..interrupts import Interrupts
from .bubblewrap import Bubblewrap, can_discard, can_layer
from .capabilities import Capabilities, capabilities
from .confined import Confined
from .context import CommandContext
from .dependencies import Dependencies, Viewer
from .environment import project_environment
from .folders import remove_tree
from .layers import Layer, Stack
from .lent_secrets import lent_secrets
from .process import Finished
from .redaction import secrets_to_redact
from .stores import UserFolders
from .supervised import Supervised
from .toolchains import SYSTEM, installation, outside, toolchain_paths
from .unguarded import UnguardedPaths
from .view import View

SHELL = ["/bin/bash" if Path("/bin/bash").exists() else "/bin/sh", "-c"]
NO_PERMISSIONS = Permissions()


class Sandbox:
    def __init__(self, journal: Journal, workspace: Workspace, interrupts: Interrupts) -> None:
        self._home, self._state = journal.log.home, journal.state
        self._workspace, self._interrupts = workspace, interrupts
        self._folder = self._home.run_folder(self._state.id)
        self._toolchains: dict[Layout, tuple[list[Path], list[Path]]] = {}
        self.tmp = self._folder / "tmp"  # the worker's own, for the whole run
        self.tmp.mkdir(parents=True, exist_ok=True)
        self.context = CommandContext(journal, workspace, self._folder)
        self.commands_run = 0

    @property
    def can(self) -> Capabilities:
        return capabilities(self._state.sandbox)

    def has_overlays(self, folder: Path) -> bool:
        """Whether a command can write in this folder and leave it as it was."""
        return self.can.mounts and can_discard(folder)

    @cached_property
    def has_layers(self) -> bool:
        """Whether what a command writes in the workspace can be kept apart from it, on a layer."""
        layer = self.layer("probe")
        try:
            return self.can.mounts and can_layer(Path(self._state.project), layer.create())
        finally:
            layer.remove()

    @cached_property
    def dependencies(self) -> Dependencies:
        return Dependencies(self._workspace, self._folder / "layers", has_layers=self.has_layers)

    def layer(self, name: str) -> Layer:
        return Layer(self._folder / "layers" / name)

    def discarding_stack(self) -> Stack | None:
        """For a command whose writes in the workspace are to be thrown away, where the sandbox can."""
        root = self._workspace.root
        return Stack(root, (root,)) if self.has_overlays(root) else None

    @property
    def tmp_as_seen(self) -> Path:
        return Path("/tmp") if self.can.mounts else self.tmp

    def fresh_scratch(self) -> Path:
        """An empty folder for a check or a declared tool, where the worker can have left nothing."""
        scratch = self._folder / "scratch"
        remove_tree(scratch)
        (scratch / "tmp").mkdir(parents=True)
        return scratch

    def linked_sources(self, on_disk: Callable[[Path], Path] | None = None) -> Sources:
        env, on_disk = project_environment(self._workspace), on_disk or self._workspace.location.source
        path = os.pathsep.join(str(on_disk(Path(folder))) for folder in env["PATH"].split(os.pathsep))
        return linked_sources(path, env.get("PYTHONPATH", ""))

    def hides(self, folder: Path) -> bool:
        """Whether no check can read this folder, which is not the workspace."""
        goal, tools = self._state.goal, self._tools(self._users_home)[0]
        granted = [*goal.allow.read, *(path for item in goal.checks for path in (*item.reads, *item.writes))]
        return self.can.confines and not any(map(folder.is_relative_to, (*SYSTEM, *tools, *granted)))

    def run(
        self,
        argv: list[str],
        seconds: float,
        *,
        reach: Permissions = NO_PERMISSIONS,
        scratch: Path | None = None,
        env: Mapping[str, str] = {},
        discard_writes: bool = False,
        stack: Stack | None = None,
        is_setup: bool = False,
    ) -> Finished:
        """Runs a command to its end. It finds `stack` in the workspace's place, if one is given.

        One with no `scratch` folder is the worker's.
        """
        self.commands_run += 1
        viewer = "setup" if is_setup else "check" if scratch else "worker"
        secrets = self._secrets
        view = self._view(reach, scratch, self.discarding_stack() if discard_writes else stack, viewer)
        variables = self.context.prepare(view, reach) | dict(env)
        with lent_secrets(self._state, view.location, reach):
            to_redact = secrets_to_redact([path for path in secrets if Path(os.path.realpath(path)) not in view.masked])
            unguarded = self._unguarded_paths(view, secrets, viewer)
            try:
                finished = self._confinement.run(view, argv, variables, seconds, self._interrupts)
            finally:
                self._workspace.unguarded += unguarded.changed()
                self.context.hosts.log_refusals()
        for secret in to_redact:
            finished.output = finished.output.replace(secret, "[redacted]")
        return finished

    def start(
        self, argv: list[str], env: Mapping[str, str], *, stdin: str, port: int, reads: list[Path], own: Path
    ) -> Confined:
        """Starts an outside agent with the reach of the worker's commands, a folder of its `own` and a port to call."""
        assert isinstance(self._confinement, Bubblewrap)
        program = installation(Path(argv[0]), self._workspace.location.checkout, self._state.env)
        reach = Permissions(reads=tuple(map(str, [*program, *reads])))
        view = self._view(reach, None, None)
        view.write.append(own)
        variables = self.context.prepare(view, NO_PERMISSIONS) | dict(env)
        return self._confinement.start(view, argv, variables, stdin=stdin, ports=[port])

    @cached_property
    def _confinement(self) -> Bubblewrap | Supervised:
        if not self.can.mounts:
            return Supervised(self._folder / "home" if self.can.confines else None)
        (empty := self._folder / "empty").touch()
        return Bubblewrap(empty)

    @property
    def _users_home(self) -> Path:
        return UserFolders.of(self._state.env).home

    @property
    def _secrets(self) -> list[Path]:
        return [self._workspace.root / name for name in self._workspace.latest.secrets]

    def _view(self, reach: Permissions, scratch: Path | None, stack: Stack | None, viewer: Viewer = "worker") -> View:
        goal, root, location = self._state.goal, self._workspace.root, self._workspace.location
        view = View(root, scratch / "tmp" if scratch else self.tmp, self._users_home, location, tmp_lasts=not scratch)
        tools, their_secrets = self._tools(view.home)
        view.read += tools
        view.grant(goal, reach, self._workspace.layout)
        if location.is_private:
            location.check_usable(mounts=self.can.mounts)
            view.show_repository(self._workspace.dependency_folders)
        if self.can.mounts:
            held_out = [location.in_copy(Path(path)) for item in goal.checks if item.hidden for path in item.reads]
            held_out = [path for path in held_out if not path.is_relative_to(root)]
            view.mask([*self._secrets, *their_secrets, *held_out, self._home.state, self._home.config], reach)
        self.dependencies.show(view, viewer)
        if stack:
            view.lay_over_workspace(stack)
        view.write += [scratch] if scratch else []
        return view

    def _tools(self, home: Path) -> tuple[list[Path], list[Path]]:
        """The toolchains and editable installs, and the secrets that lie at the top of those other checkouts."""
        location, layout = self._workspace.location, self._workspace.layout
        if layout not in self._toolchains:
            root = location.checkout
            dependencies = tuple(str(path.relative_to(location.copy)) for path in self._workspace.dependency_folders)
            linked = self.linked_sources(location.in_checkout)  # what the worker installs must not choose what it reads
            sources = outside(root, home, [path for path in linked if not path.is_relative_to(root)])
            found = outside(root, home, toolchain_paths(root, self._state.env, dependencies) + sources)
            secrets = [p for source in sources for p in source.glob(".env*") if is_secret(p.name) and p.is_file()]
            self._toolchains[layout] = found, secrets
        return self._toolchains[layout]

    def _unguarded_paths(self, view: View, secrets: list[Path], viewer: Viewer) -> UnguardedPaths:
        layout, root = self._workspace.layout, view.workspace
        if self.can.mounts:
            watched, places = list[Path](), list[Path]()
        else:
            dependencies = () if self.dependencies.may_change(viewer) else layout.dependencies
            watched = [root / name for name in (*dependencies, *layout.large_ignored)] + secrets
            places = [root / name for name in layout.repositories]
        watched = [path for path in watched if path not in view.location.borrowed]  # the operator may change these
        watched = [path for path in watched if not any(given.is_relative_to(path) for given in view.write)]
        return UnguardedPaths(root, watched, places, secrets, self._folder / "secrets")

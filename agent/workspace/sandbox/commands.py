"""Runs every command of a run, confined to what that command may reach."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Mapping
from pathlib import Path

from ....store.goal import Reach
from ....store.records import Layout
from ....store.settings import Home
from ....store.state import RunState
from ...interrupts import Interrupts
from .confinement import View, can_discard, confined
from .editable import linked_sources
from .environment import command_environment, search_path
from ..files import Workspace
from ..names import CACHE_FOLDERS
from .process import Finished, run_process
from .toolchains import SYSTEM, outside, toolchain_paths

SHELL = ["/bin/bash" if Path("/bin/bash").exists() else "/bin/sh", "-c"]
NO_REACH = Reach()
_SECRET_VALUE = re.compile(r"""^\s*(?:export\s+)?\w+\s*=\s*["']?([^\s"']{8,})""", re.MULTILINE)


class Sandbox:
    def __init__(self, home: Home, state: RunState, workspace: Workspace, interrupts: Interrupts) -> None:
        self._home, self._state, self._workspace, self._interrupts = home, state, workspace, interrupts
        self._folder = home.run_folder(state.id)
        self.tmp = self._folder / "tmp"  # the worker's own, for the whole run
        self._toolchains: dict[Layout, list[Path]] = {}

    @property
    def tmp_as_seen(self) -> Path:
        return self._as_seen(self.tmp)

    def fresh_scratch(self) -> Path:
        """An empty folder for a check or a declared tool, where the worker can have left nothing."""
        scratch = self._folder / "scratch"
        shutil.rmtree(scratch, ignore_errors=True)
        (scratch / "tmp").mkdir(parents=True, exist_ok=True)
        return scratch

    def linked_sources(self) -> list[Path]:
        env = self._state.env
        return linked_sources(
            search_path(env, str(self._workspace.root), self._workspace.layout), env.get("PYTHONPATH", "")
        )

    def run(
        self,
        argv: list[str],
        seconds: float,
        *,
        reach: Reach = NO_REACH,
        scratch: Path | None = None,
        env: Mapping[str, str] = {},
        traceless: bool = False,
    ) -> Finished:
        """`traceless` throws away what the command writes in the workspace, where the sandbox can."""
        view = self._view(reach, scratch, traceless)
        exposed = self._exposed(view)
        before = {path: _stamp(path) for path in exposed}
        variables = command_environment(self._state, str(self._as_seen(view.tmp)), network=reach.network) | dict(env)
        command = confined(self._state.sandbox, view, argv, self._folder / "empty")
        finished = run_process(command, view.workspace, variables, seconds, self._interrupts)
        finished.trespass = tuple(str(p.relative_to(view.workspace)) for p in exposed if _stamp(p) != before[p])
        for value in self._visible_secrets(view):
            finished.output = finished.output.replace(value, "[redacted]")
        return finished

    def _as_seen(self, tmp: Path) -> Path:
        return Path("/tmp") if self._state.sandbox == "bubblewrap" else tmp

    def _view(self, reach: Reach, scratch: Path | None, traceless: bool) -> View:
        root, layout = self._workspace.root, self._workspace.layout
        home = Path(self._state.env.get("HOME") or Path.home())
        if layout not in self._toolchains:
            found = toolchain_paths(root, self._state.env, layout.dependencies) + self.linked_sources()
            self._toolchains[layout] = outside(root, home, found)
        view = View(root, scratch / "tmp" if scratch else self.tmp, home, reach.network)
        reads, view.write = (
            [Path(p) for p in (*self._state.goal.allow.read, *reach.reads)],
            [Path(p) for p in reach.writes],
        )
        view.read = [*self._toolchains[layout], *(path for path in reads if not path.is_relative_to(root))]

        def present(paths: tuple[str, ...] | list[str], granted: list[Path]) -> list[Path]:
            found = (root / path for path in paths)
            return [p for p in found if p.exists() and not p.is_symlink() and p not in granted]

        view.sealed = present(layout.repositories, []) + present(layout.bulk, view.write)
        view.discarded = present(layout.dependencies, view.write)
        view.masked = [path.resolve() for path in self._secrets() if path.resolve() not in (*reads, *view.write)]
        private = {self._home.state, self._home.config}
        view.masked += [p for p in private if p.exists() and any(map(p.is_relative_to, (*view.read, *SYSTEM)))]
        if self._state.sandbox == "bubblewrap":
            view.discarded = [path for path in (*view.discarded, *([root] if traceless else [])) if can_discard(path)]
        view.write += [scratch] if scratch else []
        return view

    def _secrets(self) -> list[Path]:
        return [path for name in self._workspace.latest.secrets if (path := self._workspace.root / name).is_file()]

    def _exposed(self, view: View) -> list[Path]:
        """What has no snapshot and cannot be guarded by this sandbox, so a change can only be noticed."""
        layout, root = self._workspace.layout, view.workspace
        if self._state.sandbox == "bubblewrap":
            paths = [root / name for name in layout.dependencies if root / name not in view.discarded]
        else:
            paths = [root / name for name in (*layout.dependencies, *layout.bulk)] + self._secrets()
        return [path for path in paths if path not in view.write and not path.is_symlink()]

    def _visible_secrets(self, view: View) -> list[str]:
        hidden = view.masked if self._state.sandbox == "bubblewrap" else []
        texts = [path.read_text(errors="replace") for path in self._secrets() if path.resolve() not in hidden]
        return sorted({value for text in texts for value in _SECRET_VALUE.findall(text)}, key=len, reverse=True)


def _stamp(path: Path) -> int:
    """Changes whenever a file at or under the path does."""
    files = [str(path)] if path.is_file() else []
    for folder, folders, names in os.walk(path):
        folders[:] = [name for name in folders if name not in CACHE_FOLDERS and name != ".cache"]
        files += [f"{folder}/{name}" for name in names if name != ".lock"]
    return hash(frozenset((file, os.lstat(file).st_ctime_ns) for file in files))

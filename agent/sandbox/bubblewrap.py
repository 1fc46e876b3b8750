"""Runs commands under bubblewrap, the best sandbox: each gets mount, process and network namespaces of its own."""

from __future__ import annotations

import os
import shutil
import subprocess
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from ...store.text import shorten
from ..interrupts import Interrupts, TimedOut
from .confined import Confined
from .layers import Layer, Stack
from .process import Finished
from .toolchains import SYSTEM
from .view import View

_ISOLATION = ["--unshare-all", "--as-pid-1", "--die-with-parent", "--cap-drop", "ALL", "--proc", "/proc"]

Mount = tuple[Path, tuple[str, ...]]  # a target, and the words that come before it


class Bubblewrap:
    def __init__(self, empty_file: Path) -> None:
        self._empty_file = empty_file

    def run(self, view: View, argv: list[str], env: dict[str, str], seconds: float, interrupts: Interrupts) -> Finished:
        code = None
        with self.start(view, argv, env) as process, suppress(TimedOut), interrupts.allowed(seconds):
            code = process.wait()
        return Finished(code, process.output)

    def start(
        self, view: View, argv: list[str], env: dict[str, str], *, stdin: str = "", ports: Collection[int] = ()
    ) -> Confined:
        """Starts a program and returns at once. The caller gets a listener on each of these ports of its loopback."""
        # bwrap itself is not confined, and must load no library that the worker could have written.
        loader = [word for name in env if name.startswith("LD_") for word in ("--setenv", name, env[name])]
        own_env = {name: value for name, value in env.items() if not name.startswith("LD_")}
        mounts = sorted(self._mounts(view), key=lambda mount: len(mount[0].parts))  # a folder before its contents
        bwrap = [
            *(_program(), *_ISOLATION, *(["--share-net"] if view.network else []), *loader, "--dev", "/dev"),
            *(word for target, how in mounts for word in (*how, str(target))),
            *("--remount-ro", "/", "--chdir", str(view.location.as_seen(view.workspace))),
        ]
        # The sh inside may drop a name such as npm_config_@scope:registry, so `env` sets those after it.
        odd = [f"{name}={value}" for name, value in env.items() if not name.isidentifier()]
        argv = ["/usr/bin/env", *odd, *argv] if odd else argv
        process = Confined(bwrap, argv, own_env, stdin, [*ports, *(view.hosts.ports if view.hosts else ())])
        if view.hosts:
            process.on_close.callback(view.hosts.serve(process.listeners).close)
        return process

    def _mounts(self, view: View) -> Iterator[Mount]:
        def mount(path: Path, option: str, *more: str) -> Mount:
            return view.location.as_seen(path), (option, str(view.location.source(path)), *more)

        yield Path("/tmp"), ("--bind", str(view.tmp))
        yield from _system_mounts()
        if view.home not in (Path("/"), Path("/tmp")):
            yield view.home, ("--tmpfs",)
        resolver = [Path("/etc/resolv.conf").resolve()] if view.network else []
        yield from (mount(path, "--ro-bind-try") for path in (*view.read, *resolver))
        if all(stack.at != view.workspace for stack in view.stacks):
            yield mount(view.workspace, "--bind")
        yield from (mount(path, "--bind-try") for path in (*view.write, *_pinned(view)))
        yield from ((view.location.as_seen(stack.at), _overlay(stack)) for stack in view.stacks)
        yield from ((bind.at, ("--bind" if bind.is_writable else "--ro-bind", str(bind.source))) for bind in view.binds)
        yield from (mount(path, "--ro-bind-try") for path in view.unwritable)
        for path in view.masked:
            is_folder = view.location.source(path).is_dir()
            yield view.location.as_seen(path), ("--tmpfs",) if is_folder else ("--ro-bind", str(self._empty_file))


def fault() -> str | None:
    """Says why bubblewrap does not work here, having tried it."""
    return _fault_with() if shutil.which("bwrap") else "bwrap is not installed"


@cache
def can_discard(folder: Path) -> bool:
    """Whether writes in a folder can be thrown away. Older builds have no overlays, nor has every file system."""
    return _fault_with(*_overlay(Stack(folder, (folder,))), "/tmp") is None


def can_layer(folder: Path, layer: Layer) -> bool:
    """Whether writes in a folder can be sent to a layer. They cannot if that lies on an overlay, as in Docker."""
    status = folder.stat()  # the kernel copies a file into a layer only if the sandbox knows its owner and group
    is_own = (status.st_uid, status.st_gid) == (os.getuid(), os.getgid())
    return is_own and _fault_with(*_overlay(Stack(folder, (folder,), layer)), "/tmp") is None


def _overlay(stack: Stack) -> tuple[str, ...]:
    top = ("--overlay", str(stack.writes.files), str(stack.writes.work)) if stack.writes else ("--tmp-overlay",)
    return (*(word for folder in stack.layers for word in ("--overlay-src", str(folder))), *top)


def _pinned(view: View) -> set[Path]:
    """The folders above each guarded path. They are mounted, so that no rename can carry the path out of its guard."""
    guards = {*view.unwritable, *(stack.at for stack in view.stacks), *view.masked}
    return {
        folder
        for path in guards
        for folder in path.parents
        if view.workspace in folder.parents and guards.isdisjoint((folder, *folder.parents))
    }


@cache
def _system_mounts() -> list[Mount]:
    return [
        (path, ("--symlink", str(path.readlink())) if path.is_symlink() else ("--ro-bind", str(path)))
        for path in map(Path, SYSTEM)
        if path.exists()
    ]


@cache
def _program() -> str:
    return shutil.which("bwrap") or "bwrap"


def _fault_with(*options: str) -> str | None:
    """Tries a sandbox with these options, and returns how it failed."""
    system = [word for target, how in _system_mounts() for word in (*how, str(target))]
    command = [_program(), *_ISOLATION, "--dev", "/dev", *system, *options, "/bin/sh", "-c", ":"]
    try:
        done = subprocess.run(command, env={}, stdin=subprocess.DEVNULL, capture_output=True, timeout=20)
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    complaint = shorten(done.stderr.decode(errors="replace"), 200) or f"exit {done.returncode}"
    return complaint if done.returncode else None

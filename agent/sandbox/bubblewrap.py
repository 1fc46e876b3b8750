"""Runs commands under bubblewrap, the best sandbox: each gets mount, process and network namespaces of its own."""

import os
import shutil
import subprocess
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from ...store.text import shorten
from ..files.disk import is_reachable, make_folder, remove_path, remove_tree
from ..files.tree import Tree
from ..interrupts import Interrupts, TimedOut
from .confined import Confined
from .layers import Layer, Stack
from .process import Finished
from .toolchains import SYSTEM
from .view import View

_ISOLATION = ["--unshare-all", "--as-pid-1", "--cap-drop", "ALL", "--proc", "/proc"]

Mount = tuple[Path, tuple[str, ...]]  # a target, and the words that come before it


class Bubblewrap:
    confines = True
    mounts = True

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def can_discard(self, folder: Path) -> bool:
        return _can_discard(folder)

    def can_layer(self, folder: Path) -> bool:
        """False if the layer would itself lie on an overlay, as in Docker."""
        status = folder.stat()  # the kernel copies a file into a layer only if the sandbox knows its owner and group
        if (status.st_uid, status.st_gid) != (os.getuid(), os.getgid()):
            return False
        trial = self._folder / "layer-trial"
        try:
            stack = Stack(folder, (folder,), Layer(trial / "files", trial / "work").create())
            return _fault_with(*_overlay(stack), "/tmp") is None
        finally:
            remove_tree(trial)

    def prepare(self, tree: Tree, borrowed: Collection[str]) -> None:
        """Makes a mount point for each borrowed path."""
        for name in borrowed:
            users = tree.project.checkout / name
            if not is_reachable(tree.top, name) or not os.path.lexists(users):
                continue
            if (tree.top / name).is_symlink() or (tree.top / name).is_dir() != users.is_dir():
                remove_path(tree.top / name)
            if users.is_dir():
                make_folder(tree.top, name)
            elif not (tree.top / name).exists():
                (tree.top / name).parent.mkdir(parents=True, exist_ok=True)
                (tree.top / name).touch()

    def run(self, view: View, argv: list[str], env: dict[str, str], seconds: float, interrupts: Interrupts) -> Finished:
        code = None
        with self.start(view, argv, env) as process, suppress(TimedOut), interrupts.allowed(seconds):
            code = process.wait()
        return Finished(code, process.output)

    def start(
        self, view: View, argv: list[str], env: dict[str, str], *, stdin: str = "", ports: Collection[int] = ()
    ) -> Confined:
        # bwrap itself is not confined, and must load no library that the worker could have written.
        loader = [word for name in env if name.startswith("LD_") for word in ("--setenv", name, env[name])]
        own_env = {name: value for name, value in env.items() if not name.startswith("LD_")}
        mounts = sorted(self._mounts(view), key=lambda mount: len(mount[0].parts))  # a folder before its contents
        bwrap = [
            *(_program(), *_ISOLATION, *(["--share-net"] if view.network else []), *loader, "--dev", "/dev"),
            *(word for target, how in mounts for word in (*how, str(target))),
            *("--remount-ro", "/", "--chdir", str(view.workspace)),
        ]
        # The sh inside may drop a name such as npm_config_@scope:registry, so `env` sets those after it.
        odd = [f"{name}={value}" for name, value in env.items() if not name.isidentifier()]
        argv = ["/usr/bin/env", *odd, *argv] if odd else argv
        process = Confined(bwrap, argv, own_env, stdin, ports, view.hosts)
        if view.watcher:
            view.watcher.follow(process.pid, in_memory=_in_memory(mounts))
        return process

    def _mounts(self, view: View) -> Iterator[Mount]:
        yield Path("/tmp"), ("--bind", str(view.tmp))
        yield from _system_mounts()
        if view.home not in (Path("/"), Path("/tmp")):
            yield view.home, ("--tmpfs",)
        resolver = [Path("/etc/resolv.conf").resolve()] if view.network else []
        yield from ((path, ("--ro-bind-try", str(path))) for path in (*view.read, *resolver))
        yield from ((path, ("--bind-try", str(path))) for path in view.write)
        yield from ((bind.at, ("--bind" if bind.is_writable else "--ro-bind", str(bind.source))) for bind in view.binds)
        yield from ((stack.at, _overlay(stack)) for stack in view.stacks)
        yield from ((path, ("--symlink", str(target))) for path, target in view.links.items())
        for path in view.masked:
            (self._folder / "empty").touch()
            yield path, ("--tmpfs",) if path.is_dir() else ("--ro-bind", str(self._folder / "empty"))


def fault() -> str | None:
    """Says why bubblewrap does not work here, having tried it."""
    return _fault_with() if shutil.which("bwrap") else "bwrap is not installed"


@cache
def _can_discard(folder: Path) -> bool:
    """Whether writes in a folder can be thrown away. Older builds have no overlays, nor has every file system."""
    return _fault_with(*_overlay(Stack(folder, (folder,))), "/tmp") is None


def _in_memory(mounts: list[Mount]) -> list[Path]:
    """A folder on each of the sandbox's file systems in memory. All layers that are thrown away share one."""
    seen = dict(mounts)  # the last at each path covers the others
    discarded = [path for path, how in seen.items() if how[-1] == "--tmp-overlay"]
    return [Path("/dev"), *discarded[:1], *(path for path, how in seen.items() if how == ("--tmpfs",))]


def _overlay(stack: Stack) -> tuple[str, ...]:
    top = ("--overlay", str(stack.writes.files), str(stack.writes.work)) if stack.writes else ("--tmp-overlay",)
    return (*(word for folder in stack.layers for word in ("--overlay-src", str(folder))), *top)


@cache
def _system_mounts() -> list[Mount]:
    return [
        (path, ("--symlink", str(path.readlink())) if path.is_symlink() else ("--ro-bind", str(path)))
        for path in map(Path, (*SYSTEM, *filter(os.path.islink, ["/var/run"])))  # clients name sockets by that link
        if path.exists()
    ]


@cache
def _program() -> str:
    return shutil.which("bwrap") or "bwrap"


def _fault_with(*options: str) -> str | None:
    """Tries a sandbox with these options, and returns how it failed."""
    system = [word for target, how in _system_mounts() for word in (*how, str(target))]
    command = [_program(), *_ISOLATION, "--die-with-parent", "--dev", "/dev", *system, *options, "/bin/sh", "-c", ":"]
    try:
        done = subprocess.run(command, env={}, stdin=subprocess.DEVNULL, capture_output=True, timeout=20)
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    complaint = shorten(done.stderr.decode(errors="replace"), 200) or f"exit {done.returncode}"
    return complaint if done.returncode else None

"""Runs commands through the supervisor: under Landlock or Seatbelt, which need no install, or with no sandbox."""

from __future__ import annotations

import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Collection, Generator, Iterator
from contextlib import closing, contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import psutil

from ...store.errors import UserError
from ..files.disk import is_reachable, remove_path, remove_tree
from ..files.tree import Tree
from ..interrupts import Interrupts, TimedOut
from .confined import Confined
from .process import BoundedOutput, Finished, kill_tree
from .seatbelt import seatbelt_rules
from .toolchains import SYSTEM
from .view import Bind, View

_DEVICES = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/shm"]


class Supervised:
    mounts = False

    def __init__(self, fake_home: Path | None) -> None:
        """Commands get `fake_home` as their home folder. With None, they are not confined."""
        self.confines = fake_home is not None
        self._home = fake_home
        self._supervisor: _Supervisor | None = None

    def can_discard(self, folder: Path) -> bool:
        return False

    def can_layer(self, folder: Path) -> bool:
        return False

    def prepare(self, tree: Tree, borrowed: Collection[str]) -> None:
        """Makes each borrowed path a link to the user's own."""
        for name in borrowed:
            link = tree.top / name
            if is_reachable(tree.top, name) and not link.is_symlink():
                remove_path(link)
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(tree.project.checkout / name)
        tree.relocate_links()

    def run(self, view: View, argv: list[str], env: dict[str, str], seconds: float, interrupts: Interrupts) -> Finished:
        with _short_tmp(view.tmp, lasting=view.tmp_lasts) as tmp:
            env = env | {"TMPDIR": str(tmp)}
            allowance = None
            if self._home:
                readable = [*view.read, *(path for bind in view.binds for path in _without_masked(bind, view.masked))]
                _make_fake_home(self._home, view.home, [*view.read, *view.write])
                env = env | {"HOME": str(self._home)}
                allowance = _allowance(readable, [view.tmp, tmp, self._home, *view.writable], network=view.network)
            supervisor = self._supervisor = self._supervisor or _Supervisor()
            if view.watcher:
                own = [tmp.resolve(), *filter(None, [self._home])]
                view.watcher.follow(supervisor.pid, own=own, shared=[Path("/tmp"), Path("/dev/shm")])
            return self._run(supervisor, _Request(argv, str(view.workspace), env, allowance), seconds, interrupts)

    def start(
        self, view: View, argv: list[str], env: dict[str, str], *, stdin: str = "", ports: Collection[int] = ()
    ) -> Confined:
        raise UserError("Only bubblewrap can give a program a network of its own.")

    def close(self) -> None:
        if self._supervisor:
            self._supervisor.close()
        self._supervisor = None

    def _run(self, supervisor: _Supervisor, request: _Request, seconds: float, interrupts: Interrupts) -> Finished:
        printed = BoundedOutput()
        code = None
        try:
            with suppress(TimedOut), interrupts.allowed(seconds):
                code = supervisor.run(request, printed)
        finally:
            if code is None:
                self.close()
        return Finished(code, printed.text())


def fault() -> str | None:
    """Says why this sandbox does not work here, having tried it."""
    if not find_spec("nono_py"):
        return "it needs nono-py, which is installed only with Python 3.14 or earlier"
    printed = BoundedOutput()
    with closing(_Supervisor()) as supervisor:
        try:
            code = supervisor.run(_Request(["/bin/sh", "-c", ":"], "/", {}, _allowance([], [], network=False)), printed)
        except UserError as error:
            return str(error)
    if code == 0:
        return None
    return printed.text().strip().removeprefix("/bin/sh: ") or f"exit {code}"


def _without_masked(bind: Bind, masked: list[Path]) -> Iterator[Path]:
    """What a command may read of a bind. A link to a folder with a secret in it becomes a folder of links."""
    is_above_masked = any(path.is_relative_to(bind.at) for path in masked)
    if bind.is_writable or bind.at == bind.source or not is_above_masked:
        yield bind.source
        return
    remove_path(bind.at)
    if not bind.source.is_dir():
        bind.at.touch()
        return
    bind.at.mkdir()
    for entry in bind.source.iterdir() if bind.at not in masked else ():
        (bind.at / entry.name).symlink_to(entry)
        if not entry.is_symlink():  # to allow a link would allow its target
            yield from _without_masked(Bind(bind.at / entry.name, entry), masked)


def _make_fake_home(folder: Path, home: Path, reachable: list[Path]) -> None:
    """Makes a fresh home folder that holds only links to what may be reached in the real one.

    Tools do without a dotfile that is missing, but many fail on one that is there and cannot be read.
    """
    remove_tree(folder)
    folder.mkdir()
    inside = {path for path in reachable if home in path.parents}
    for path in inside:
        if inside.isdisjoint(path.parents):
            link = folder / path.relative_to(home)
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(path)


@contextmanager
def _short_tmp(tmp: Path, *, lasting: bool) -> Generator[Path]:
    """Gives a command a temporary folder with a short path, since a Unix socket's has room for about 100 bytes.

    It is a link to `tmp` if what the command leaves there must last, and otherwise a new folder.
    """
    if not os.access("/tmp", os.W_OK):
        yield tmp
        return
    folder = Path(tempfile.mkdtemp(prefix="gk-", dir="/tmp"))
    try:
        if lasting:
            (folder / "t").symlink_to(tmp)
        yield folder / "t" if lasting else folder
    finally:
        remove_tree(folder)


def _allowance(readable: list[Path], writable: list[Path], *, network: bool) -> dict[str, object]:
    return {
        "read": [*SYSTEM, "/proc", "/sys", *map(str, readable)],
        "write": [*_DEVICES, *map(str, writable)],
        "network": network,
        "namespaces": sys.platform == "linux",
        "rules": seatbelt_rules(writable) if sys.platform == "darwin" else [],
    }


class _Request(NamedTuple):
    argv: list[str]
    cwd: str
    env: dict[str, str]
    allow: dict[str, object] | None


class _Supervisor:
    """The runner's end of supervisor.py, which describes the requests."""

    def __init__(self) -> None:
        self._socket, theirs = socket.socketpair()
        with theirs:
            # It is not confined, so neither PYTHONPATH nor its folder may lead it to a file of the worker's.
            self._process = subprocess.Popen(
                [sys.executable, "-E", "-P", "-Xutf8", Path(__file__).with_name("supervisor.py")],
                cwd="/",
                env={name: os.environ[name] for name in ("HOME", "LANG", "LC_ALL", "LC_CTYPE") if name in os.environ},
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                start_new_session=True,
            )

    @property
    def pid(self) -> int:
        return self._process.pid

    def run(self, request: _Request, printed: BoundedOutput) -> int:
        output, theirs = os.pipe()
        answer = b""
        with suppress(ConnectionError), os.fdopen(output):
            with os.fdopen(theirs, "w"):
                socket.send_fds(self._socket, [b"+"], [theirs])
            self._socket.sendall(f"{json.dumps(request._asdict())}\n".encode())
            printed.read(output, until=self._socket.fileno())
            answer = self._socket.recv(16)
        if not answer:
            raise UserError("The process that supervises commands has died.")
        return int(answer)

    def close(self) -> None:
        # On macOS an orphan is no longer the supervisor's descendant, but it stays in its command's process group.
        with suppress(psutil.Error):
            for command in psutil.Process(self._process.pid).children():
                with suppress(OSError):
                    os.killpg(command.pid, signal.SIGKILL)
        kill_tree(self._process.pid)
        self._process.wait()
        self._socket.close()

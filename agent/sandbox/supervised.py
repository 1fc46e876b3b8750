"""Runs commands through the supervisor: under Landlock or Seatbelt, which need no install, or with no sandbox."""

from __future__ import annotations

import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import closing, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import psutil

from ...store.errors import UserError
from ..interrupts import Interrupts, TimedOut
from .folders import make_fake_home, short_tmp
from .process import Capture, Finished, kill_tree
from .seatbelt import seatbelt_rules
from .toolchains import SYSTEM
from .view import View

_DEVICES = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/shm"]


class Supervised:
    def __init__(self, fake_home: Path | None) -> None:
        """Commands get `fake_home` as their home folder. With None, they are not confined."""
        self._home = fake_home
        self._supervisor: _Supervisor | None = None

    def run(self, view: View, argv: list[str], env: dict[str, str], seconds: float, interrupts: Interrupts) -> Finished:
        with short_tmp(view.tmp, lasting=view.tmp_lasts) as tmp:
            env, allowance = env | {"TMPDIR": str(tmp)}, None
            if self._home:
                make_fake_home(self._home, view.home, [view.workspace, *view.read, *view.write])
                # Cargo would build every dependency again if it found their sources by another path.
                env = {"CARGO_HOME": f"{view.home}/.cargo", **env, "HOME": str(self._home)}
                writable = [view.workspace, view.tmp, tmp, self._home, *view.write]
                allowance = _allowance(view.read, writable, network=view.network)
            return self._run(_Request(argv, str(view.workspace), env, allowance), seconds, interrupts)

    def close(self) -> None:
        if self._supervisor:
            self._supervisor.close()
        self._supervisor = None

    def _run(self, request: _Request, seconds: float, interrupts: Interrupts) -> Finished:
        supervisor = self._supervisor = self._supervisor or _Supervisor()
        capture, code = Capture(), None
        try:
            with suppress(TimedOut), interrupts.allowed(seconds):
                code = supervisor.run(request, capture)
        finally:
            if code is None:
                self.close()
        return Finished(code, capture.text())


def fault() -> str | None:
    """Says why this sandbox does not work here, having tried it."""
    if not find_spec("nono_py"):
        return "it needs nono-py, which is installed only with Python 3.14 or earlier"
    capture = Capture()
    with closing(_Supervisor()) as supervisor:
        try:
            code = supervisor.run(_Request(["/bin/sh", "-c", ":"], "/", {}, _allowance([], [], network=False)), capture)
        except UserError as error:
            return str(error)
    if code == 0:
        return None
    return capture.text().strip().removeprefix("/bin/sh: ") or f"exit {code}"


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
                [sys.executable, "-E", "-P", Path(__file__).with_name("supervisor.py")],
                cwd="/",
                env={name: os.environ[name] for name in ("HOME", "LANG", "LC_ALL", "LC_CTYPE") if name in os.environ},
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                start_new_session=True,
            )

    def run(self, request: _Request, capture: Capture) -> int:
        output, theirs = os.pipe()
        answer = b""
        with suppress(ConnectionError), os.fdopen(output):
            with os.fdopen(theirs, "w"):
                socket.send_fds(self._socket, [b"+"], [theirs])
            self._socket.sendall(f"{json.dumps(request._asdict())}\n".encode())
            capture.read(output, until=self._socket.fileno())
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

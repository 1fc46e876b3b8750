"""The sandbox that needs no install (Landlock or Seatbelt, through nono), and none at all. Both use the supervisor."""

from __future__ import annotations

import json
import os
import socket
import subprocess
import sys
from contextlib import closing, suppress
from importlib.util import find_spec
from pathlib import Path

from ...store.errors import UserError
from ..interrupts import Interrupts, TimedOut
from .folders import make_stand_in
from .process import Capture, Finished, kill_tree
from .toolchains import SYSTEM
from .view import View

_DEVICES = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/shm"]


class Supervised:
    def __init__(self, stand_in_home: Path | None) -> None:
        """With no folder for a stand-in home, commands are not confined."""
        self._home = stand_in_home
        self._supervisor: _Supervisor | None = None

    def run(self, view: View, argv: list[str], env: dict[str, str], seconds: float, interrupts: Interrupts) -> Finished:
        allow = None
        if self._home:
            make_stand_in(self._home, view.home, [view.workspace, *view.read, *view.write])
            # Cargo would build every dependency again if it found their sources by another path.
            env = {"CARGO_HOME": f"{view.home}/.cargo", **env, "HOME": str(self._home)}
            allow = _allowance(view, self._home)
        supervisor = self._supervisor = self._supervisor or _Supervisor()
        capture, code = Capture(), None
        try:
            with suppress(TimedOut), interrupts.allowed(seconds):
                code = supervisor.run(argv, view.workspace, env, allow, capture)
        finally:
            if code is None:
                self._supervisor = None
                supervisor.close()
        return Finished(code, capture.text())


def fault() -> str | None:
    if not find_spec("nono_py"):
        return "it needs nono-py, which is installed only with Python 3.14 or earlier"
    capture = Capture()
    with closing(_Supervisor()) as supervisor:
        try:
            allow = {"read": SYSTEM, "write": _DEVICES, "network": False}
            code = supervisor.run(["/bin/sh", "-c", ":"], Path("/"), {}, allow, capture)
        except UserError as error:
            return str(error)
    return capture.text().strip().removeprefix("/bin/sh: ") or f"exit {code}" if code else None


def _allowance(view: View, home: Path) -> object:
    return {
        "read": [*SYSTEM, "/proc", "/sys", *map(str, view.read)],
        "write": [*_DEVICES, *map(str, (view.workspace, view.tmp, home, *view.write))],
        "network": view.network,
    }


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

    def run(self, argv: list[str], cwd: Path, env: dict[str, str], allow: object, capture: Capture) -> int:
        request = json.dumps({"argv": argv, "cwd": str(cwd), "env": env, "allow": allow})
        output, theirs = os.pipe()
        answer = b""
        with suppress(ConnectionError), os.fdopen(output):
            with os.fdopen(theirs, "w"):
                socket.send_fds(self._socket, [b"+"], [theirs])
            self._socket.sendall(f"{request}\n".encode())
            capture.read(output, until=self._socket.fileno())
            answer = self._socket.recv(16)
        if not answer:
            raise UserError("The process that supervises commands has died.")
        return int(answer)

    def close(self) -> None:
        kill_tree(self._process.pid)
        self._process.wait()
        self._socket.close()

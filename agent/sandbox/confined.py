"""A program that runs under bubblewrap: starting it, reading what it prints, and ending it with all that it started."""

from __future__ import annotations

import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Collection
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING, Self

from ...store.errors import UserError
from ...store.text import shorten
from .process import BoundedOutput, kill_tree
from .reaper import reaper_of

if TYPE_CHECKING:
    from .network.access import HostAccess

# The first process inside. When it ends the kernel ends the rest, and only then does bwrap return. Its `printf` tells
# a command that failed from a sandbox that was never set up, and fails if the runner died before bwrap could follow it.
_INIT = ["/bin/sh", "-c", 'printf + && (exec "$@"); exit $?', "sh"]
_HELPER = Path(__file__).with_name("listener_helper.py")


class Confined:
    """A program that starts at once, and dies with the thread that started it. Close it, or use it in a `with`.

    `listeners` has a listening socket for each of `ports`, on the sandbox's own loopback, from before the program runs.
    """

    def __init__(
        self,
        bwrap: list[str],
        argv: list[str],
        env: dict[str, str],
        stdin: str = "",
        ports: Collection[int] = (),
        hosts: HostAccess | None = None,
    ) -> None:
        ports = [*ports, *(hosts.ports if hosts else ())]
        self.listeners: dict[int, socket.socket] = {}
        self._output = BoundedOutput()
        self._on_close = ExitStack()
        reaper = reaper_of(os.getpid())
        ours, theirs = socket.socketpair()
        last_option, option_pipe = os.pipe()
        with ours, os.fdopen(option_pipe, "wb") as options:
            with theirs, theirs.dup() as theirs_again, _input_file(stdin) as input_file, os.fdopen(last_option):
                # bwrap reports its first process on one descriptor, and holds the program back until the other speaks.
                info = theirs.fileno()
                block = theirs_again.fileno()
                holding = ["--info-fd", str(info), "--block-fd", str(block)] if ports else []
                self._bwrap = subprocess.Popen(
                    [*bwrap, "--args", str(last_option), *holding, *_INIT, *argv],
                    cwd="/",
                    env=env,
                    stdin=input_file,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.STDOUT,
                    pass_fds=(last_option, info, block) if ports else (last_option,),
                    start_new_session=True,
                )
                reaper.add(self.pid)
                self._on_close.callback(reaper.discard, self.pid)
                options.write(b"--die-with-parent\0")  # bwrap waits for this, so it forks only once the reaper knows it
                options.close()
            if ports:
                self._listen_then_release(ours, ports, hosts)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def pid(self) -> int:
        """bwrap's own id. Every process in the sandbox is its descendant."""
        return self._bwrap.pid

    @property
    def output(self) -> str:
        """The start and the end of what `wait` has read so far."""
        return self._output.text().removeprefix("+")

    def wait(self) -> int:
        """Reads the output until the program ends, and returns its exit code. Another thread may call it.

        A program that prints much is held up while nobody waits for it.
        """
        assert self._bwrap.stdout
        self._output.read(self._bwrap.stdout.fileno())
        code = self._bwrap.wait()
        if 0 <= code < 128 and not self._output.text().startswith("+"):
            raise UserError(f"The sandbox could not be set up: {shorten(self.output, 300)}")
        return code

    def kill(self) -> None:
        """Ends every process in the sandbox, also stopped ones, and returns once they are gone."""
        if self._bwrap.poll() is not None:
            return
        # Killing the first process inside is the quick way, but a sandbox that is being set up may have none yet.
        with suppress(OSError, subprocess.TimeoutExpired):
            for first in Path(f"/proc/{self.pid}/task/{self.pid}/children").read_text().split():
                os.kill(int(first), signal.SIGKILL)
                self._bwrap.send_signal(signal.SIGCONT)
                self._bwrap.wait(0.5)
        if self._bwrap.returncode is None:
            kill_tree(self.pid)
            os.killpg(self.pid, signal.SIGKILL)  # a first process that was forked only after that sweep
            self._bwrap.wait()

    def close(self) -> None:
        """Kills it and frees its descriptors. If another thread waits for it, `kill` and join that thread first."""
        self.kill()
        self._on_close.close()
        for resource in filter(None, (self._bwrap.stdout, *self.listeners.values())):
            resource.close()

    def _listen_then_release(self, channel: socket.socket, ports: Collection[int], hosts: HostAccess | None) -> None:
        try:
            self.listeners = _open_listeners(_first_process(channel), ports)
            if hosts:
                self._on_close.callback(hosts.serve(self.listeners).close)
            channel.sendall(b"+")
        except (UserError, OSError, ValueError) as error:
            self.kill()  # before the channel closes, which would release the program
            with self:
                self.wait()  # if bwrap itself failed, that is the cause to raise
            raise UserError(f"The sandbox could not be set up. {error}") from error


def _input_file(text: str) -> IO[bytes]:
    """A file with the program's input. A pipe would block the runner if the program never read it."""
    if not text:
        return Path(os.devnull).open("rb")
    file = tempfile.TemporaryFile()  # noqa: SIM115 (the caller closes it)
    file.write(text.encode(errors="replace"))
    file.seek(0)
    return file


def _first_process(channel: socket.socket) -> int:
    """Reads bwrap's report, which is one flat JSON object."""
    report = b""
    while b"}" not in report and (chunk := channel.recv(4096)):
        report += chunk
    return json.loads(report)["child-pid"]


def _open_listeners(pid: int, ports: Collection[int]) -> dict[int, socket.socket]:
    """Returns a listening socket for each port, in the network namespace of that process."""
    ours, theirs = socket.socketpair()
    command = [sys.executable, "-I", "-S", _HELPER, str(pid), *map(str, ports)]
    with ours:
        with theirs:
            helper = subprocess.Popen(command, cwd="/", stdin=theirs.fileno(), stderr=subprocess.PIPE, text=True)
        received = [socket.socket(fileno=number) for _ in ports for number in socket.recv_fds(ours, 1, 1)[1]]
    complaint = helper.communicate()[1]
    if len(received) < len(ports):
        for listener in received:
            listener.close()
        raise UserError(f"No port could be opened inside the sandbox: {shorten(complaint, 300)}")
    for listener in received:
        listener.set_inheritable(False)
    return dict(zip(ports, received, strict=True))

"""Lets the commands that an agent has left running finish before it is frozen.

A frozen command's timers run on, so a healthy test would time out while the model thinks.
"""

import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import psutil

from ....sandbox.process import descendants
from .base import USUAL_COMMAND, Program

POLL_SECONDS = 0.1
IDLE_SECONDS = 30  # after which a command that takes connections or typing is known not to end by itself
BUSY_SHARE = 0.02  # of a core; an idle server's timers use less
_LISTENING = "0A"  # the state in /proc/net/tcp


class BackgroundCommands:
    def __init__(self, program: Program, root: int) -> None:
        """`root` is the first process of the agent's sandbox."""
        self._program = program
        self._root = root
        self._left_running: set[psutil.Process] = set()

    def wait(self, *, is_polled: bool) -> None:
        """Waits for them to end. One that outlasted an earlier wait gets another only while the model polls."""
        if is_polled:
            self._left_running.clear()
        deadline = time.monotonic() + USUAL_COMMAND
        next_look = time.monotonic() + IDLE_SECONDS
        worked: dict[psutil.Process, float] = {}
        commands = self._running()
        while commands and time.monotonic() < deadline:
            for command in commands - worked.keys():
                worked[command] = _cpu_seconds(command)
            time.sleep(POLL_SECONDS)
            if time.monotonic() >= next_look:
                self._left_running.update(command for command in commands if _is_idle_service(command, worked[command]))
                next_look += IDLE_SECONDS
                worked.clear()
            commands = self._running()
        self._left_running |= commands

    def _running(self) -> set[psutil.Process]:
        commands = self._program.background_commands(_processes(descendants(self._root)))
        return set(commands) - self._left_running


def _is_idle_service(command: psutil.Process, cpu_before: float) -> bool:
    is_idle = _cpu_seconds(command) - cpu_before < IDLE_SECONDS * BUSY_SHARE
    return is_idle and any(map(_awaits_input, [command.pid, *descendants(command.pid)]))


def _cpu_seconds(command: psutil.Process) -> float:
    """Of the command and all that it has started."""
    seconds = 0.0
    for process in _processes([command.pid, *descendants(command.pid)]):
        with suppress(psutil.Error):
            times = process.cpu_times()
            seconds += times.user + times.system + times.children_user + times.children_system
    return seconds


def _awaits_input(pid: int) -> bool:
    """Whether it reads from a terminal or listens on a port. psutil sees no socket in the sandbox's own network."""
    folder = Path(f"/proc/{pid}")
    with suppress(OSError):
        if (folder / "fd/0").readlink().is_relative_to("/dev/pts"):
            return True
        open_files = {descriptor.readlink().name for descriptor in (folder / "fd").iterdir()}
        for table in (folder / "net").glob("tcp*"):
            rows = [line.split() for line in table.read_text().splitlines()[1:]]
            if any(row[3] == _LISTENING and f"socket:[{row[9]}]" in open_files for row in rows):
                return True
    return False


def _processes(pids: Iterable[int]) -> Iterable[psutil.Process]:
    for pid in pids:
        with suppress(psutil.Error):
            process = psutil.Process(pid)
            if process.status() != psutil.STATUS_ZOMBIE:
                yield process

"""Runs one command to its end, or ends it, and keeps a bounded part of what it prints."""

from __future__ import annotations

import os
import signal
import subprocess
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from ....store.locks import wait_until
from ...interrupts import Interrupts, TimedOut

KEPT_BYTES = 2 << 20  # of the start of the output, and as much again of its end
_READ = 1 << 16


@dataclass
class Finished:
    code: int | None  # None if it timed out
    output: str
    trespass: tuple[str, ...] = ()  # what it changed that the sandbox could not guard

    @property
    def was_killed(self) -> bool:
        """By a signal, which a shell reports as 128 plus its number."""
        return self.code is not None and (self.code < 0 or 128 < self.code < 160)

    @property
    def ending(self) -> str:
        if self.code is None:
            return "timed out"
        return f"killed by signal {abs(self.code) % 128}" if self.was_killed else f"exit {self.code}"


class _Capture:
    def __init__(self) -> None:
        self._head = bytearray()
        self._tail: deque[bytes] = deque()
        self._tail_size = self._dropped = 0

    def add(self, chunk: bytes) -> None:
        if len(self._head) < KEPT_BYTES:
            self._head += chunk
            return
        self._tail.append(chunk)
        self._tail_size += len(chunk)
        while self._tail_size > KEPT_BYTES:
            size = len(self._tail.popleft())
            self._tail_size, self._dropped = self._tail_size - size, self._dropped + size

    def text(self) -> str:
        gap = b"\n[%d bytes of output were not kept]\n" % self._dropped if self._dropped else b""
        return b"".join([self._head, gap, *self._tail]).decode(errors="replace")


def run_process(argv: list[str], cwd: Path, env: dict[str, str], seconds: float, interrupts: Interrupts) -> Finished:
    """`argv` is bubblewrap or the supervisor. Either holds the pipe to its end, and takes its descendants with it."""
    capture = _Capture()
    pipe = subprocess.PIPE
    with subprocess.Popen(
        argv, cwd=cwd, env=env, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT, start_new_session=True
    ) as process:
        assert process.stdout
        try:
            with interrupts.allowed(seconds):
                while chunk := os.read(process.stdout.fileno(), _READ):
                    capture.add(chunk)
                process.wait()
        except TimedOut:
            return Finished(None, capture.text())
        finally:
            if process.returncode is None:
                kill_tree(process.pid)
    return Finished(process.returncode, capture.text())


def kill_tree(pid: int) -> None:
    """Kills a process and all below it, and returns once they are gone."""
    try:
        root = psutil.Process(pid)
        root.suspend()  # while it lives it adopts the orphans below it, so none escapes the sweep
    except psutil.NoSuchProcess:
        return
    wait_until(lambda: not kill_descendants(root), 5)
    with suppress(psutil.NoSuchProcess):
        root.send_signal(signal.SIGKILL)
    wait_until(lambda: not _is_alive(root), 5, interval=0.001)


def kill_descendants(root: psutil.Process) -> bool:
    """Whether any was still alive."""
    try:
        alive = [process for process in root.children(recursive=True) if _is_alive(process)]
    except psutil.NoSuchProcess:
        return False
    for process in alive:
        with suppress(psutil.Error):
            process.kill()
    wait_until(lambda: not any(map(_is_alive, alive)), 2, interval=0.001)
    return bool(alive)


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False

"""A command's process: a bounded part of what it prints, how it ended, and ending it with all that it started."""

import os
import select
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import psutil

from ...store.log.locks import wait_until
from ...store.text import shorten, without_escapes

KEPT_BYTES = 512 << 10  # of the start, and as much again of the end. As text, each byte may take four.
_READ = 1 << 16
_HAS_LISTS_OF_CHILDREN = os.path.exists("/proc/thread-self/children")


@dataclass
class Finished:
    code: int | None  # None if it timed out
    output: str
    refused_hosts: tuple[str, ...] = ()  # the proxy turned it away from these
    exceeded: str = ""  # the limit for which it was killed, in words

    @property
    def was_killed(self) -> bool:
        """Whether a signal ended it, which a shell reports as 128 plus its number."""
        return self.code is not None and (self.code < 0 or 128 < self.code < 160)

    @property
    def ending(self) -> str:
        if self.code is None:
            return "timed out"
        if self.exceeded:
            return f"killed for taking more than {self.exceeded}"
        return f"killed by signal {abs(self.code) % 128}" if self.was_killed else f"exit {self.code}"

    def last_line(self, limit: int = 200) -> str:
        return shorten(without_escapes(self.output).strip().rpartition("\n")[2], limit)


class BoundedOutput:
    """Keeps the start and the end of a command's output, in bounded memory."""

    def __init__(self) -> None:
        self._head = bytearray()
        self._tail: deque[bytes] = deque()
        self._tail_size = self._dropped = 0

    def read(self, pipe: int, until: int | None = None) -> None:
        """Reads to the pipe's end. A daemon may hold it open, so it also stops once `until` can be read."""
        while until is None or pipe in select.select([pipe, until], [], [])[0]:
            if not (chunk := os.read(pipe, _READ)):
                return
            self._add(chunk)

    def _add(self, chunk: bytes) -> None:
        if len(self._head) < KEPT_BYTES:
            self._head += chunk
            return
        self._tail.append(chunk)
        self._tail_size += len(chunk)
        while self._tail_size > KEPT_BYTES:
            size = len(self._tail.popleft())
            self._tail_size -= size
            self._dropped += size

    def text(self) -> str:
        gap = b"\n[%d bytes of output were not kept]\n" % self._dropped if self._dropped else b""
        return b"".join([self._head, gap, *self._tail]).decode(errors="replace")


def descendants(pid: int) -> Iterator[int]:
    waiting = children(pid)
    while waiting:
        child = waiting.pop()
        yield child
        waiting += children(child)


def children(pid: int) -> list[int]:
    if not _HAS_LISTS_OF_CHILDREN:  # then all of /proc must be read
        with suppress(psutil.Error):
            return [child.pid for child in psutil.Process(pid).children()]
    return [int(child) for listed in of_each_thread(pid, "children") for child in listed.split()]


def of_each_thread(pid: int, name: str) -> Iterator[bytes]:
    with suppress(OSError):
        for thread in os.listdir(f"/proc/{pid}/task"):
            with suppress(OSError), open(f"/proc/{pid}/task/{thread}/{name}", "rb", buffering=0) as file:
                yield file.read()


def kill_tree(pid: int) -> None:
    """Kills a process and all below it, and returns once they are gone."""
    with suppress(psutil.NoSuchProcess):
        root = psutil.Process(pid)
        root.suspend()  # while it lives it adopts the orphans below it, so none escapes the sweep
        wait_until(lambda: not _kill(root.children(recursive=True)), 5, interval=0)
        _kill([root])


def _kill(processes: list[psutil.Process]) -> bool:
    """Kills them, and says whether any was still alive."""
    alive = list(filter(_is_alive, processes))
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

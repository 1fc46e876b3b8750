"""Stops every process in a sandbox, so that its files hold still, and lets them go on."""

from __future__ import annotations

import os
import signal
import time
from collections.abc import Iterator
from contextlib import suppress

import psutil

from .....store.errors import UserError

TIMEOUT_SECONDS = 30
# A process that waits inside the kernel stops when it returns, but one that waits for a `vfork` child never does.
KERNEL_WAIT_SECONDS = 0.2
_AT_REST = set("TtZX")
_HAS_LISTS_OF_CHILDREN = os.path.exists("/proc/thread-self/children")


def freeze(root: int) -> list[int]:
    """Stops all of `root`'s descendants, and returns those that it stopped, parents first."""
    began = time.monotonic()
    stopped: set[int] = set()
    before: list[int] = []
    while (waited := time.monotonic() - began) < TIMEOUT_SECONDS:
        at_rest = _AT_REST | {"D"} if waited > KERNEL_WAIT_SECONDS else _AT_REST
        found: list[int] = []
        is_still = True
        for pid in descendants(root):
            found.append(pid)
            states = _thread_states(pid)
            if not states <= _AT_REST:
                _signal(pid, signal.SIGSTOP)
                is_still &= pid in stopped and states <= at_rest
                stopped.add(pid)
        # The list of children is exact only while nothing forks or exits, so it has to come out the same twice.
        if is_still and found == before:
            return [pid for pid in found if pid in stopped]
        before = found
        time.sleep(0 if is_still else 0.0001)
    raise UserError(f"The agent's processes could not be stopped within {TIMEOUT_SECONDS} s.")


def thaw(stopped: list[int]) -> None:
    """Lets them go on. Children go first, so that no shell finds a job of its own stopped."""
    for pid in reversed(stopped):
        _signal(pid, signal.SIGCONT)


def descendants(pid: int) -> Iterator[int]:
    waiting = _children(pid)
    while waiting:
        child = waiting.pop()
        yield child
        waiting += _children(child)


def _children(pid: int) -> list[int]:
    if not _HAS_LISTS_OF_CHILDREN:  # then all of /proc must be read
        with suppress(psutil.Error):
            return [child.pid for child in psutil.Process(pid).children()]
    return [int(child) for listed in _of_each_thread(pid, "children") for child in listed.split()]


def _thread_states(pid: int) -> set[str]:
    return {stat.rpartition(b")")[2].split()[0].decode() for stat in _of_each_thread(pid, "stat") if stat}


def _of_each_thread(pid: int, name: str) -> Iterator[bytes]:
    with suppress(OSError):
        for thread in os.listdir(f"/proc/{pid}/task"):
            with suppress(OSError), open(f"/proc/{pid}/task/{thread}/{name}", "rb", buffering=0) as file:
                yield file.read()


def _signal(pid: int, number: signal.Signals) -> None:
    with suppress(ProcessLookupError):
        os.kill(pid, number)

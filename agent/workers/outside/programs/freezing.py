"""Stops every process in a sandbox, so that its files hold still, and lets them go on."""

import os
import signal
import time
from contextlib import suppress

from .....store.errors import UserError
from ....sandbox.process import descendants, of_each_thread

TIMEOUT_SECONDS = 30
# A process that waits inside the kernel stops when it returns, but one that waits for a `vfork` child never does.
KERNEL_WAIT_SECONDS = 0.2
_AT_REST = set("TtZX")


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


def _thread_states(pid: int) -> set[str]:
    return {stat.rpartition(b")")[2].split()[0].decode() for stat in of_each_thread(pid, "stat") if stat}


def _signal(pid: int, number: signal.Signals) -> None:
    with suppress(ProcessLookupError):
        os.kill(pid, number)

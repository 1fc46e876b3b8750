"""Starts a runner before its run exists, so that its imports overlap those of `goalkeep run`.

It waits on a socket for its arguments, its lock and its output file, and exits if the command ends without them.
This module imports nothing that is slow.
"""

from __future__ import annotations

import os
import socket
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress

RUNNER = "goalkeep.agent.runner"
_LONGEST_ARGUMENTS = 1 << 16
_WILL_NEED_SDK = b"+"  # the arguments that follow begin with a slash

_waiting: list[tuple[subprocess.Popen[bytes], socket.socket]] = []


def start() -> None:
    """Starts a runner that waits for `hand_over`."""
    ours, theirs = socket.socketpair()
    with theirs, suppress(OSError):  # the usual start will meet the same fault, and report it
        quiet, command = subprocess.DEVNULL, [sys.executable, "-P", "-m", RUNNER]
        process = subprocess.Popen(
            command, cwd="/", stdin=theirs.fileno(), stdout=quiet, stderr=quiet, start_new_session=True
        )
        _waiting.append((process, ours))


def announce_sdk() -> None:
    """Tells the waiting runner, if there is one, that its run will need the SDK."""
    with suppress(IndexError, OSError):
        _waiting[-1][1].sendall(_WILL_NEED_SDK)


def hand_over(arguments: list[str], lock: int, output: int) -> subprocess.Popen[bytes] | None:
    """Gives a run to the runner that is waiting, if there is one."""
    with suppress(IndexError, OSError):
        process, channel = _waiting.pop()
        with channel:
            socket.send_fds(channel, [os.fsencode("\0".join(arguments))], [lock, output])
        return process
    return None


def receive(import_sdk: Callable[[], None]) -> list[str]:
    """The waiting runner's side: returns its arguments, with the lock held and its output redirected."""
    with socket.socket(fileno=os.dup(0)) as channel:
        if channel.recv(1, socket.MSG_PEEK) == _WILL_NEED_SDK:
            channel.recv(1)
            import_sdk()
        message, descriptors, _, _ = socket.recv_fds(channel, _LONGEST_ARGUMENTS, 2)
    if not descriptors:
        sys.exit()
    for target in (1, 2):
        os.dup2(descriptors[1], target)
    return os.fsdecode(message).split("\0")

"""Ports on a sandbox's own loopback that the runner answers. They are a confined command's only way out."""

import socket
import subprocess
import sys
from collections.abc import Collection
from pathlib import Path

from ...store.errors import UserError
from ...store.text import shorten

_HELPER = Path(__file__).with_name("listener_helper.py")


def open_listeners(pid: int, ports: Collection[int]) -> dict[int, socket.socket]:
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

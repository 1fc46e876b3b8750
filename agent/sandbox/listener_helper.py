"""Opens listening sockets inside a sandbox's network namespace, and passes them to the runner.

usage: python listener_helper.py PID PORT...

PID is a process in the sandbox. Standard input is a Unix socket, on which the listeners go back in the order of the
ports. It is a script of its own because a process with threads cannot enter a user namespace, and none can leave one.
It runs before each command that has listeners, so it imports only what loads quickly.
"""

import _socket
import ctypes
import errno
import fcntl
import os
import sys

NS_GET_USERNS = 0xB701


def enter_network_of(pid: str) -> None:
    network = os.open(f"/proc/{pid}/ns/net", os.O_RDONLY)
    if os.path.sameopenfile(network, os.open("/proc/self/ns/net", os.O_RDONLY)):
        raise OSError("the sandbox shares this machine's network")
    # Inside the user namespace that owns the network, any user may bind any port. EINVAL means that we are in it.
    libc = ctypes.CDLL(None, use_errno=True)
    if libc.setns(fcntl.ioctl(network, NS_GET_USERNS), 0) and ctypes.get_errno() != errno.EINVAL:
        raise OSError(f"its user namespace cannot be entered ({os.strerror(ctypes.get_errno())})")
    if libc.setns(network, 0):
        raise OSError(f"its network namespace cannot be entered ({os.strerror(ctypes.get_errno())})")


def listen_on(port: int) -> _socket.socket:
    """Listens on every address of the namespace. It has only 127.0.0.1 and ::1, and `localhost` may mean either."""
    try:
        listener = _socket.socket(_socket.AF_INET6)
        listener.setsockopt(_socket.IPPROTO_IPV6, _socket.IPV6_V6ONLY, 0)
    except OSError:  # this kernel has no IPv6
        listener = _socket.socket(_socket.AF_INET)
    listener.setsockopt(_socket.SOL_SOCKET, _socket.SO_REUSEADDR, 1)  # or old connections keep it from listening again
    listener.bind(("", port))
    listener.listen(_socket.SOMAXCONN)
    return listener


def main(pid: str, *ports: str) -> None:
    runner = _socket.socket(fileno=0)
    enter_network_of(pid)
    for port in ports:
        listener = listen_on(int(port))
        descriptor = listener.fileno().to_bytes(4, sys.byteorder)
        runner.sendmsg([b"+"], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, descriptor)])


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except OSError as error:
        sys.exit(str(error))

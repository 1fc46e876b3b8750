"""Runs a runner's commands where there is no bubblewrap, and ends all that each started when it ends.

It is a script of its own, so it imports nothing of goalkeep, and it lives as long as the runner: loading nono takes
a hundred times as long as a fork. Its standard input is a socket. A request is one byte that carries the descriptor
for the output, then a line of JSON: `argv`, `cwd`, `env` and, unless the sandbox is off, `allow`. The answer is a
line with the exit code. If the runner dies the socket closes, and everything ends.
"""

import ctypes
import fcntl
import json
import os
import select
import signal
import socket
import struct
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NoReturn

import psutil

PR_SET_CHILD_SUBREAPER = 36
CAPABILITY_VERSION = 0x20080522
FILE_CAPABILITIES = 0b1010  # DAC_OVERRIDE and FOWNER: in a container, root often works on another user's files
NEW_MOUNTS = 0x20000
NEW_USER = 0x10000000
NEW_NETWORK = 0x40000000
PRIVATE_RECURSIVELY = 0x44000
SET_INTERFACE_FLAGS = 0x8914
INTERFACE_UP = 1


def confine(allow: dict[str, Any]) -> None:
    import nono_py

    allowed = nono_py.CapabilitySet()
    writable = allow["write"]
    if allow["namespaces"]:
        enter_namespaces(own_network=not allow["network"])
        writable += ["/dev/ptmx", "/dev/pts"]
    elif not allow["network"]:
        allowed.block_network()  # loopback too, since Landlock cannot tell one address from another
    for paths, mode in ((allow["read"], nono_py.AccessMode.READ), (writable, nono_py.AccessMode.READ_WRITE)):
        for path in (Path(path) for path in paths if os.access(path, os.F_OK)):
            (allowed.allow_path if path.is_dir() else allowed.allow_file)(str(path), mode)
    if sys.platform == "linux":
        nono_py.apply_seccomp(allowed)  # Landlock alone stops only TCP
        drop_capabilities()
    else:
        for rule in allow["rules"]:
            allowed.platform_rule(rule)
        nono_py.apply(allowed)


def enter_namespaces(*, own_network: bool) -> None:
    """Gives this process pseudo-terminals of its own and, if asked, a network that has only a loopback."""
    libc = ctypes.CDLL(None, use_errno=True)
    user = os.geteuid()
    group = os.getegid()
    # Root needs no user namespace, and in one would lose its rights over other users' files.
    if libc.unshare(NEW_MOUNTS | (NEW_NETWORK if own_network else 0) | (NEW_USER if user else 0)):
        raise OSError(ctypes.get_errno(), "namespaces are not available")
    if user:
        for name, text in (("setgroups", "deny"), ("uid_map", f"{user} {user} 1"), ("gid_map", f"{group} {group} 1")):
            Path("/proc/self", name).write_text(text)
    failed = libc.mount(None, b"/", None, PRIVATE_RECURSIVELY, None)
    if failed or libc.mount(b"devpts", b"/dev/pts", b"devpts", 0, b"newinstance,ptmxmode=0666"):
        raise OSError(ctypes.get_errno(), "pseudo-terminals cannot be mounted")
    if own_network:
        with socket.socket() as any_socket:
            fcntl.ioctl(any_socket, SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", INTERFACE_UP))


@cache
def namespaces_work() -> bool:
    """Tries them in a child, since a process that fails halfway cannot go back."""
    if (child := os.fork()) == 0:
        with suppress(Exception):
            enter_namespaces(own_network=True)
            os._exit(0)
        os._exit(1)
    return os.waitpid(child, 0)[1] == 0


def drop_capabilities() -> None:
    """Gives up all but those over files. With the rest, root could read the runner's key through /proc."""
    libc = ctypes.CDLL(None)
    header = (ctypes.c_uint32 * 2)(CAPABILITY_VERSION, 0)
    sets = (ctypes.c_uint32 * 6)()
    libc.capget(header, sets)
    sets[:] = [sets[0] & FILE_CAPABILITIES, sets[1] & FILE_CAPABILITIES, 0, 0, 0, 0]  # effective, permitted, the rest
    if libc.capset(header, sets):
        raise PermissionError(0, "capabilities cannot be dropped")


def become_command(request: dict[str, Any], output: int) -> NoReturn:
    argv = request["argv"]
    try:
        os.setpgid(0, 0)
        for target, source in enumerate([os.open(os.devnull, os.O_RDONLY), output, output]):
            os.dup2(source, target)
        os.close(output)
        for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and a program would inherit that
            signal.signal(number, signal.SIG_DFL)
        os.chdir(request["cwd"])
        if request["allow"]:
            confine(request["allow"])
        os.execvpe(argv[0], argv, request["env"])
    except Exception as error:
        print(f"{argv[0]}: {getattr(error, 'strerror', error)}", file=sys.stderr, flush=True)
        os._exit(127 if isinstance(error, FileNotFoundError) else 126)


def wait_for(child: int, runner: socket.socket, child_signals: int) -> int:
    """Returns the child's exit code as a shell would, or early if the runner dies, which makes its socket readable."""
    while runner not in select.select([runner, child_signals], [], [])[0]:
        os.read(child_signals, 4096)
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if ended[0] == child:
                code = os.waitstatus_to_exitcode(ended[1])
                return 128 - code if code < 0 else code
    return 1


def end_all(group: int) -> None:
    """Kills the command's process group, and then whatever left that group."""
    with suppress(OSError):
        os.killpg(group, signal.SIGKILL)
    with suppress(ChildProcessError):  # none is left
        while True:
            if os.waitpid(-1, os.WNOHANG)[0] == 0:
                for process in psutil.Process().children(recursive=True):
                    with suppress(psutil.Error):
                        process.kill()
                os.wait()


def main() -> None:
    if sys.platform == "linux":  # orphans come to this process, so a daemon cannot slip away
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    child_signals, wakeup = os.pipe()
    os.set_blocking(wakeup, False)
    signal.set_wakeup_fd(wakeup, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda _number, _frame: None)  # without a handler nothing would wake us
    runner = socket.socket(fileno=0)
    while descriptors := socket.recv_fds(runner, 1, 1)[1]:
        request = json.loads(runner.makefile().readline())
        allow = request["allow"]
        if allow:
            __import__("nono_py")  # here, so that no child has to
            allow["namespaces"] = allow["namespaces"] and namespaces_work()
        if (child := os.fork()) == 0:
            become_command(request, descriptors[0])
        os.close(descriptors[0])
        code = wait_for(child, runner, child_signals)
        end_all(child)
        runner.sendall(b"%d\n" % code)


if __name__ == "__main__":
    with suppress(ConnectionError):
        main()
    os._exit(0)  # at once, so that it is gone when the runner is

"""The rules that ordinary tools need on macOS, beyond those that nono writes for the paths that it is given."""

import json
import os
from collections.abc import Iterable
from pathlib import Path

_ALWAYS = (
    "(allow ipc-posix-sem*)",  # for Python's multiprocessing
    '(allow file-read* file-write* (subpath "/dev/fd"))',  # for `<(…)` and /dev/stdout
    '(allow file-read-metadata (literal "/dev/stdin") (literal "/dev/stdout") (literal "/dev/stderr"))',
    '(allow file-read-metadata (literal "/tmp") (literal "/var") (literal "/etc"))',  # links into /private
    # The other end of a pseudo-terminal that the command opened itself, and none of the user's terminals.
    '(allow file-read* file-write* (require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))',
    '(allow file-read* file-write* file-ioctl (literal "/dev/ptmx"))',
    "(allow system-socket (socket-domain AF_UNIX))",
)


def seatbelt_rules(writable: Iterable[Path]) -> list[str]:
    """The rules for one command. Seatbelt counts a Unix socket as network, so each writable folder needs one."""
    folders = (json.dumps(os.path.realpath(folder), ensure_ascii=False) for folder in writable)
    return [*_ALWAYS, *(f"(allow network-bind network-inbound network-outbound (subpath {path}))" for path in folders)]

"""Ends the sandboxes of a runner that was killed.

bwrap's `--die-with-parent` has a gap: while a sandbox is being set up, its first process waits for bwrap and does not
yet die with it, so it would wait for ever. A shell that outlives the runner by a moment kills such process groups.
"""

import os
import subprocess
from contextlib import suppress
from functools import cache

_SCRIPT = 'while read -r line; do groups=$line; done; [ -z "$groups" ] || kill -s KILL -- $groups'


class Reaper:
    def __init__(self) -> None:
        self._groups: set[int] = set()
        self._shell = subprocess.Popen(
            ["/bin/sh", "-c", _SCRIPT],
            cwd="/",
            env={},
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def add(self, group: int) -> None:
        self._groups.add(group)
        self._tell()

    def discard(self, group: int) -> None:
        self._groups.discard(group)
        self._tell()

    def _tell(self) -> None:
        assert self._shell.stdin
        line = " ".join(f"-{group}" for group in list(self._groups))
        with suppress(BrokenPipeError):  # someone has killed it
            os.write(self._shell.stdin.fileno(), f"{line}\n".encode())


@cache
def reaper_of(pid: int) -> Reaper:
    """One for each process, also after a fork."""
    return Reaper()

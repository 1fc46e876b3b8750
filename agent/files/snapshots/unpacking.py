"""Writes the files of a snapshot to disk, with their modes and modification times."""

import errno
import math
import os
import signal
import stat
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

from .trees import Node, Snapshots

FILES_A_PROCESS = 2000
MOST_PROCESSES = 4


def unpack(snapshots: Snapshots, tree: str, folder: Path, times: Mapping[str, int]) -> None:
    """Writes a snapshot into a new folder, a large one in several processes."""
    folder.mkdir(parents=True)
    files = snapshots.files(tree)

    def write(share: list[tuple[str, Node]]) -> None:
        for parent in sorted({name.rpartition("/")[0] for name, _ in share}):
            (folder / parent).mkdir(parents=True, exist_ok=True)
        for name, node in share:
            write_entry = _write_link if node.is_link else _write_file
            write_entry(snapshots, node, f"{folder}/{name}", times.get(name))

    processes = min(len(files) // FILES_A_PROCESS, MOST_PROCESSES, os.cpu_count() or 1)
    if not processes:
        write(files)
        return
    size = math.ceil(len(files) / processes)
    _in_processes([partial(write, files[at : at + size]) for at in range(0, len(files), size)])


def _write_link(snapshots: Snapshots, node: Node, path: str, time: int | None) -> None:
    os.symlink(snapshots.link_target(node), path)
    if time is not None:
        os.utime(path, ns=(time, time), follow_symlinks=False)


def _write_file(snapshots: Snapshots, node: Node, path: str, time: int | None) -> None:
    """Writes through a plain descriptor, since a file object costs several more system calls for each file."""
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    try:
        for chunk in snapshots.objects.read(node.sha):
            while chunk:
                chunk = chunk[os.write(descriptor, chunk) :]
        os.fchmod(descriptor, stat.S_IMODE(node.mode))
        if time is not None:
            os.utime(descriptor, ns=(time, time))
    finally:
        os.close(descriptor)


def _in_processes(jobs: list[Callable[[], None]]) -> None:
    """Runs each job in a child process, and raises the first error. Threads would only take turns."""
    children: list[int] = []
    try:
        children.extend(map(_fork, jobs))
        while children:
            code = os.waitstatus_to_exitcode(os.waitpid(children[-1], 0)[1])
            children.pop()
            if code:
                raise OSError(code, os.strerror(code if code > 0 else errno.EINTR))
    finally:
        for child in children:
            with suppress(ProcessLookupError, ChildProcessError):  # a stop may come just as one is reaped
                os.kill(child, signal.SIGKILL)
                os.waitpid(child, 0)


def _fork(job: Callable[[], None]) -> int:
    """Starts the job in a child, whose exit code is the number of its error, and returns the child's id."""
    if child := os.fork():
        return child
    code = errno.EIO
    try:
        job()
        code = 0
    except OSError as error:
        code = error.errno or code
    finally:
        os._exit(code)

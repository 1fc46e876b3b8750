"""Writes the files of a snapshot to disk, with their modes and modification times."""

import errno
import os
import signal
import stat
from collections.abc import Callable, Generator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from ....store.errors import UserError
from ..disk import remove_tree
from .trees import Node, Snapshots

FILES_A_PROCESS = 2000
MOST_PROCESSES = 4


class Unpacking:
    """Writes a snapshot into a new folder, which appears only once it is whole.

    Child processes write a large one, while this process does something else. Threads would only take turns.
    """

    def __init__(self, snapshots: Snapshots, tree: str, times: Mapping[str, int], folder: Path) -> None:
        self._snapshots = snapshots
        self._tree = tree
        self._times = times
        self._folder = folder
        self._draft = folder.with_name("draft")
        self._children: list[int] = []

    @property
    def is_large(self) -> bool:
        return len(self._times) >= FILES_A_PROCESS

    def begin(self) -> None:
        """Starts the processes that write a large snapshot."""
        if self._children or not self.is_large:
            return
        with self._undone_on_failure():
            self._make_draft()
            files = self._snapshots.files(self._tree)
            processes = min(len(self._times) // FILES_A_PROCESS, MOST_PROCESSES, os.cpu_count() or 1)
            size = len(files) // processes + 1
            for number in range(processes):
                share = files[number * size : (number + 1) * size]
                self._children.append(_fork(partial(self._write, share)))

    def finish(self) -> None:
        """Returns once the folder is there."""
        self.begin()
        with self._undone_on_failure():
            if not self.is_large:
                self._make_draft()
                self._write(self._snapshots.files(self._tree))
            while self._children:
                code = os.waitstatus_to_exitcode(os.waitpid(self._children[-1], 0)[1])
                self._children.pop()
                if code:
                    raise OSError(code, os.strerror(code if code > 0 else errno.EINTR))
            self._draft.rename(self._folder)

    def cancel(self) -> None:
        """Ends its processes, and deletes what they wrote."""
        while self._children:
            child = self._children.pop()
            with suppress(ProcessLookupError, ChildProcessError):  # a stop may come just as one is reaped
                os.kill(child, signal.SIGKILL)
                os.waitpid(child, 0)
        remove_tree(self._draft)

    @contextmanager
    def _undone_on_failure(self) -> Generator[None]:
        try:
            yield
        except BaseException as error:
            self.cancel()  # on a full disk, this gives the room back
            if isinstance(error, OSError):
                raise UserError(f"The run's copy could not be made in {self._folder}: {error.strerror}.") from error
            raise

    def _make_draft(self) -> None:
        remove_tree(self._draft)  # a crash may have left one
        self._draft.mkdir(parents=True)

    def _write(self, files: list[tuple[str, Node]]) -> None:
        for parent in sorted({name.rpartition("/")[0] for name, _ in files}):
            (self._draft / parent).mkdir(parents=True, exist_ok=True)
        for name, node in files:
            write_entry = _write_link if node.is_link else _write_file
            write_entry(self._snapshots, node, f"{self._draft}/{name}", self._times.get(name))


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

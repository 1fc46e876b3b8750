"""Writes the files of a snapshot to disk, with their modes and modification times."""

import errno
import os
import signal
import stat
from collections.abc import Callable, Generator, Mapping
from contextlib import contextmanager, suppress
from io import FileIO
from pathlib import Path

from ....store.errors import UserError
from ..disk import remove_tree
from .trees import Node, Snapshots

FILES_A_PROCESS = 2000
MOST_CHILDREN = 3
SHARES = 100


class Unpacking:
    """Writes a snapshot into a new folder, which appears only once it is whole.

    Child processes begin on a large one, while this process does something else. Threads would only take turns.
    """

    def __init__(self, snapshots: Snapshots, tree: str, times: Mapping[str, int], folder: Path) -> None:
        self._snapshots = snapshots
        self._tree = tree
        self._times = times
        self._folder = folder
        self._draft = folder.with_name("draft")
        self._files: list[tuple[str, Node]] = []
        self._unwritten: FileIO | None = None  # a pipe, from which each process takes the number of its next share
        self._children: list[int] = []

    @property
    def is_large(self) -> bool:
        return len(self._times) >= FILES_A_PROCESS

    def begin(self) -> None:
        """Starts the child processes. They leave one core to this one."""
        if self._unwritten:
            return
        with self._undone_on_failure():
            remove_tree(self._draft)  # a crash may have left one
            self._draft.mkdir(parents=True)
            self._files = self._snapshots.files(self._tree)
            self._unwritten = _pipe_holding(bytes(range(SHARES)))
            spare_cores = (os.cpu_count() or 1) - 1
            for _ in range(min(len(self._files) // FILES_A_PROCESS, MOST_CHILDREN, spare_cores)):
                self._children.append(_fork(self._write_shares))

    def finish(self) -> None:
        """Helps to write what is left, and returns once the folder is there."""
        self.begin()
        with self._undone_on_failure():
            self._write_shares()
            while self._children:
                code = os.waitstatus_to_exitcode(os.waitpid(self._children[-1], 0)[1])
                self._children.pop()
                if code:
                    raise OSError(code, os.strerror(code if code > 0 else errno.EINTR))
            self._draft.rename(self._folder)
        self.close()

    def close(self) -> None:
        """Ends its processes, and deletes a folder that is not whole."""
        while self._children:
            child = self._children.pop()
            with suppress(ProcessLookupError, ChildProcessError):  # a stop may come just as one is reaped
                os.kill(child, signal.SIGKILL)
                os.waitpid(child, 0)
        if self._unwritten:
            self._unwritten.close()
        self._unwritten = None
        self._files = []
        remove_tree(self._draft)

    @contextmanager
    def _undone_on_failure(self) -> Generator[None]:
        try:
            yield
        except BaseException as error:
            self.close()  # on a full disk, this gives the room back
            if isinstance(error, OSError):
                raise UserError(f"The run's copy could not be made in {self._folder}: {error.strerror}.") from error
            raise

    def _write_shares(self) -> None:
        assert self._unwritten
        size = len(self._files) // SHARES + 1
        while share := self._unwritten.read(1):
            first = share[0] * size
            self._write(self._files[first : first + size])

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


def _pipe_holding(data: bytes) -> FileIO:
    reader, writer = os.pipe()
    os.write(writer, data)
    os.close(writer)
    return FileIO(reader)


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

"""Holds a run's commands to their share of the disk, the memory and the processes.

No sandbox can set such limits without root, so a thread watches each command. It looks often at what is cheap to
see, and counts exactly only when that is past a limit.
"""

import os
import signal
import threading
import time
from bisect import bisect
from collections.abc import Generator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from ...store.goal.contract import Limits
from ...store.parsing.amounts import size_text
from . import usage
from .process import children, descendants

DISK_SHARE = 1 / 2  # of what would be free without the run's commands
MEMORY_SHARE = 4 / 5
PROCESS_SHARE = 1 / 2
LEAST_DISK = 8_000_000  # no default is lower, since so small a command cannot have filled the machine
LEAST_MEMORY = 500_000_000
LEAST_PROCESSES = 64
MOST_FREE_PROCESSES = 8_192
DISK_SECONDS = 0.01  # between two looks at the free space
PROCESS_SECONDS = 0.1  # at least, between two at the processes
WATCHING_SHARE = 0.02  # of the time, at most, for looks that take long
LONGEST_PAUSE = 1  # seconds


class DiskUse:
    """What the commands of one run have written. Its copies of the project are not part of that."""

    def __init__(self, own: Path) -> None:
        self.own = own  # the run's folder, outside which nothing is ever deleted
        self.folders: set[Path] = set()  # in which they could write
        self.at_most: dict[int, int] = {}  # by device. It counts what other programs wrote meanwhile too.
        self.times: list[int] = []  # when each began and ended

    def is_by_a_command(self, status: os.stat_result) -> bool:
        return bisect(self.times, status.st_ctime_ns) % 2 == 1

    def is_by_the_latest(self, status: os.stat_result) -> bool:
        began = self.times[-1] if len(self.times) % 2 else self.times[-2]
        return status.st_ctime_ns >= began


class LimitWatcher:
    """Watches one program, which the sandbox names with `follow` once it has started it."""

    def __init__(self, limits: Limits, disk: DiskUse, tmp: Path, writable: Sequence[Path]) -> None:
        self._limits = limits
        self._disk = disk
        self._tmp = tmp
        self._writable = [tmp, *writable]
        self._root: int | None = None
        self._thread: threading.Thread | None = None  # during `watching`
        self._in_memory: Sequence[Path] = ()
        self._free: dict[int, tuple[Path, int]] = {}  # by device: a folder there, and the bytes last seen free
        self._next_count = 0.0
        self._is_over_disk = False
        self.growth = 0  # bytes, by which the disks filled while it was watched
        self.exceeded = ""  # what the program took too much of, in words

    def follow(
        self, root: int, *, in_memory: Sequence[Path] = (), own: Sequence[Path] = (), shared: Sequence[Path] = ()
    ) -> None:
        """The program is the descendants of `root`. The sandbox has given it more folders to write in.

        Files in those that are `in_memory` take memory. Other programs write in the `shared` ones too.
        """
        self._in_memory = in_memory
        self._writable += own
        self._note_disks([*shared, *own])
        self._root = root
        self._start()  # only now, so that the program does not wait for a thread to start

    @contextmanager
    def watching(self) -> Generator[None]:
        """Kills the program if it passes a limit during the block. What it has written by the end counts too."""
        self.exceeded = ""
        self.growth = 0
        self._note_disks([self._disk.own, *(folder for folder, _ in self._free.values())])
        self._note_disks([folder for folder in self._writable if not folder.is_relative_to(self._disk.own)])
        self._disk.folders.update(self._writable)
        self._disk.times.append(time.time_ns())
        done = threading.Event()
        self._thread = threading.Thread(target=self._watch, args=(done,), daemon=True)
        self._start()
        try:
            yield
        finally:
            done.set()
            if self._thread.is_alive():
                self._thread.join()
            self._thread = None
            self._next_count = 0
            self.exceeded = self.exceeded or self._over_disk()
            self._disk.times.append(time.time_ns())

    def give_room_back(self) -> list[Path]:
        """Once the program is gone, deletes what it has filled the disk with. Returns those files."""
        if not self._is_over_disk:
            return []
        own = [folder for folder in self._writable if folder.is_relative_to(self._disk.own)]
        written = {path: status for path, status in usage.files_in(own) if self._disk.is_by_the_latest(status)}
        sizes = {Path(path): usage.size_on_disk(status) for path, status in written.items()}
        excess = sum(sizes.values()) * 0.9  # the small files are the edits that it was run for
        deleted: list[Path] = []
        for path in sorted(sizes, key=lambda path: -sizes[path]):
            if excess > 0 or path.is_relative_to(self._tmp):
                excess -= sizes[path]
                with suppress(OSError):
                    path.unlink()
                    deleted.append(path)
        return deleted

    def _start(self) -> None:
        if self._thread and self._root:
            self._thread.start()

    def _watch(self, done: threading.Event) -> None:
        assert self._root
        next_look = time.monotonic() + PROCESS_SECONDS
        while not done.wait(DISK_SECONDS):
            self.exceeded = self.exceeded or self._over_disk()
            began = time.monotonic()
            if not self.exceeded and began >= next_look:
                pids = list(descendants(self._root))
                self.exceeded = self._over_processes(pids) or self._over_memory(pids)
                next_look = max(_after_pause(began), began + PROCESS_SECONDS)
            if self.exceeded:
                _kill_below(self._root)

    def _note_disks(self, folders: Sequence[Path]) -> None:
        for folder in folders:
            with suppress(OSError):
                self._free = self._free | {folder.stat().st_dev: (folder, usage.free_space(folder))}

    def _over_disk(self) -> str:
        at_most = self._disk.at_most
        for device, (folder, before) in self._free.items():
            with suppress(OSError):
                free = usage.free_space(folder)
                self._free[device] = (folder, free)
                taken = max(before - free, 0)
                self.growth += taken
                at_most[device] = at_most.get(device, 0) + taken
                if at_most[device] > self._disk_limit(at_most[device], free) and time.monotonic() >= self._next_count:
                    at_most[device], by_this = self._count_files(device)
                    limit = self._disk_limit(at_most[device], free)
                    self._is_over_disk = at_most[device] > limit and by_this > limit / 100
                    if self._is_over_disk:
                        return f"{size_text(limit)} of disk (limits.disk), so what filled it was deleted"
        return ""

    def _disk_limit(self, used: int, free: int) -> int:
        return self._limits.disk or max(int((used + free) * DISK_SHARE), LEAST_DISK)

    def _count_files(self, device: int) -> tuple[int, int]:
        """The bytes on a device that all of the run's commands have written, and that this one has."""
        began = time.monotonic()
        found = [status for _, status in usage.files_in({*self._disk.folders, *self._writable})]
        found += usage.files_being_written(descendants(self._root) if self._root else ())
        files = {each.st_ino: each for each in found if each.st_dev == device and self._disk.is_by_a_command(each)}
        by_this = filter(self._disk.is_by_the_latest, files.values())
        self._next_count = _after_pause(began)
        return sum(map(usage.size_on_disk, files.values())), sum(map(usage.size_on_disk, by_this))

    def _over_processes(self, pids: list[int]) -> str:
        limit = self._limits.processes
        if limit is None and len(pids) > LEAST_PROCESSES:
            room = min(len(pids) + usage.free_processes(MOST_FREE_PROCESSES), MOST_FREE_PROCESSES)
            limit = max(int(room * PROCESS_SHARE), LEAST_PROCESSES)
        return f"{limit:,} processes (limits.processes)" if limit and len(pids) > limit else ""

    def _over_memory(self, pids: list[int]) -> str:
        # The first process has the sandbox's mounts only once it has started the second.
        folders = self._in_memory if len(pids) > 1 else ()
        in_files = sum(usage.used_space(f"/proc/{pids[0]}/root{folder}") for folder in folders)
        limit = 0
        for measure in (usage.resident_memory, usage.own_memory):
            used = in_files + sum(map(measure, pids))
            limit = self._limits.memory or LEAST_MEMORY
            if used > limit and not self._limits.memory:
                limit = max(int((used + usage.free_memory()) * MEMORY_SHARE), LEAST_MEMORY)
            if used <= limit:
                return ""
        return f"{size_text(limit)} of memory (limits.memory)"


def _after_pause(began: float) -> float:
    """When to look again, after a look that began at this time and has just ended."""
    now = time.monotonic()
    return now + min((now - began) / WATCHING_SHARE, LONGEST_PAUSE)


def _kill_below(root: int) -> None:
    """Kills the first process of a command. Either kind of sandbox then ends all the rest."""
    for child in children(root):
        with suppress(OSError):
            os.kill(child, signal.SIGKILL)

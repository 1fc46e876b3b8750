"""Measures what commands take of the machine, and what it has left."""

import os
import re
import resource
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import psutil

_OWN_MEMORY = re.compile(rb"^(?:Pss_Anon|Pss_Shmem|SwapPss): +(\d+)", re.MULTILINE)
_CGROUPS = Path("/sys/fs/cgroup")


def free_space(folder: Path) -> int:
    status = os.statvfs(folder)
    return status.f_bavail * status.f_frsize


def used_space(folder: str) -> int:
    with suppress(OSError):
        status = os.statvfs(folder)
        return (status.f_blocks - status.f_bfree) * status.f_frsize
    return 0


def size_on_disk(status: os.stat_result) -> int:
    return status.st_blocks * 512


def files_in(folders: Iterable[Path]) -> Iterator[tuple[str, os.stat_result]]:
    """The regular files below these folders. It follows no link, and a command may be changing them."""
    waiting = list(map(str, folders))
    while waiting:
        with suppress(OSError), os.scandir(waiting.pop()) as listing:
            for entry in listing:
                with suppress(OSError):
                    if entry.is_dir(follow_symlinks=False):
                        waiting.append(entry.path)
                    elif entry.is_file(follow_symlinks=False):
                        yield entry.path, entry.stat(follow_symlinks=False)


def files_being_written(pids: Iterable[int]) -> Iterator[os.stat_result]:
    """The files that these processes have open for writing, which may be deleted ones. Only Linux tells."""
    for pid in pids:
        with suppress(OSError), os.scandir(f"/proc/{pid}/fd") as descriptors:
            for each in descriptors:
                with suppress(OSError):
                    if each.is_file() and each.stat(follow_symlinks=False).st_mode & stat.S_IWUSR:
                        yield each.stat()


def resident_memory(pid: int) -> int:
    """Quick to read, but it counts mapped files, and shared pages in each process that has them."""
    with suppress(psutil.Error):
        return psutil.Process(pid).memory_info().rss
    return 0


def own_memory(pid: int) -> int:
    """The process's share of the memory that the system cannot take back."""
    with suppress(OSError):
        found = _OWN_MEMORY.findall(Path(f"/proc/{pid}/smaps_rollup").read_bytes())
        if len(found) == 3:
            return sum(map(int, found)) * 1024
    return resident_memory(pid)


def free_memory() -> int:
    """With swap, and within the limit of a container."""
    free = [psutil.virtual_memory().available + psutil.swap_memory().free]
    for group in _cgroups():
        with suppress(OSError, ValueError, KeyError):  # it has no limit
            limit = int((group / "memory.max").read_text())
            counts = dict(line.split() for line in (group / "memory.stat").read_text().splitlines())
            free.append(limit - int(counts["anon"]) - int(counts["shmem"]))
    return min(free)


def free_processes(most: int) -> int:
    """How many more this user may start, up to `most`."""
    free = [most]
    per_user, _ = resource.getrlimit(resource.RLIMIT_NPROC)
    if per_user != resource.RLIM_INFINITY:
        free.append(per_user - len(psutil.pids()))
    for group in _cgroups():
        with suppress(OSError, ValueError):  # it has no limit
            free.append(int((group / "pids.max").read_text()) - int((group / "pids.current").read_text()))
    return min(free)


def _cgroups() -> list[Path]:
    """The control group of this process, and those around it."""
    with suppress(OSError):
        own = _CGROUPS / Path("/proc/self/cgroup").read_text().rpartition("0::/")[2].strip()
        return [group for group in (own, *own.parents) if group.is_relative_to(_CGROUPS)]
    return []

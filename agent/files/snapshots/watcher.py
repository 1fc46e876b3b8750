"""Learns from the kernel which folders have changed, so that a scan can skip the others.

inotify queues an event before the call that caused it returns. So once a command has ended, nothing that it wrote is
still on its way. Where there is no inotify, or no watch is left, no folder is watched and every scan is a whole one.
A write through a hard link is announced only in the link's folder, so only a whole scan is sure to find it.
"""

import sys
from contextlib import suppress
from typing import NamedTuple

from inotify_simple import INotify, flags

_CHANGES = (
    flags.MODIFY | flags.CLOSE_WRITE | flags.ATTRIB | flags.CREATE | flags.DELETE
    | flags.MOVED_FROM | flags.MOVED_TO | flags.DELETE_SELF | flags.MOVE_SELF
)  # fmt: skip
_ITSELF = flags.DELETE_SELF | flags.MOVE_SELF


class Changed(NamedTuple):
    """Folders, each as the prefix of its paths."""

    folders: set[str]  # an entry of theirs has changed
    subtrees: set[str]  # nothing known of them or of anything below still holds


class Watcher:
    def __init__(self, root: str) -> None:
        self._root = root
        self._prefixes: dict[int, str] = {}
        self._inotify: INotify | None = None
        if sys.platform == "linux":
            with suppress(OSError):
                self._inotify = INotify()

    def watch(self, prefix: str) -> bool:
        """Watches one folder's entries from now on, and says whether it could."""
        if self._inotify is None:
            return False
        try:
            number: int = self._inotify.add_watch(f"{self._root}/{prefix}", _CHANGES)  # pyright: ignore
        except OSError:
            return False
        self._prefixes[number] = prefix
        return True

    def changed(self) -> Changed:
        """What has changed since the last call."""
        changed = Changed(set(), set())
        if self._inotify is None:
            return changed
        events: list[tuple[int, int, int, str]] = self._inotify.read(timeout=0)  # pyright: ignore
        for number, mask, _, name in events:
            prefix = self._prefixes.get(number, "")
            changed.folders.add(prefix)
            if mask & (flags.Q_OVERFLOW | _ITSELF):
                changed.subtrees.add(prefix)
            elif name and mask & flags.ISDIR:
                changed.subtrees.add(f"{prefix}{name}/")
        return changed

    def __del__(self) -> None:
        if self._inotify:
            self._inotify.close()

"""What makes a watch's next cycle due: the clock, or a change to a file."""

import os
import time
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from pathlib import Path
from typing import Protocol

import watchfiles

from ....store.errors import UserError
from ...paths import PathPatterns

POLL_SECONDS = 0.1
QUIET_SECONDS = 0.5  # a checkout or a "save all" is one change
LONGEST_BURST_SECONDS = 10


class Trigger(Protocol):
    next_tick: datetime | None

    def rearm(self, began: datetime, ended: datetime, now: datetime) -> None:
        """A cycle took up the time from `began` to `ended`."""

    def is_due(self, now: datetime) -> bool: ...


class Interval:
    """Is due every so many seconds by the wall clock, since the monotonic one stands still while a laptop sleeps."""

    def __init__(self, seconds: float) -> None:
        self._every = timedelta(seconds=seconds)
        self.next_tick: datetime | None = None

    def rearm(self, began: datetime, ended: datetime, now: datetime) -> None:
        self.next_tick = now + self._every - (now - began) % self._every  # missed ticks are not made up

    def is_due(self, now: datetime) -> bool:
        self.next_tick = min(self.next_tick or now, now + self._every)  # the clock may have been set back
        return now >= self.next_tick


class WatchedFiles:
    """The files that match, outside `.git`, caches and dependencies, and no editor's swap file."""

    def __init__(self, workspace: str, patterns: Sequence[str], besides: Sequence[str] = ()) -> None:
        self.root = Path(workspace)
        self._besides = {self.root / path for path in besides}
        self._patterns = PathPatterns(patterns)
        self._filter = watchfiles.DefaultFilter()

    def __contains__(self, path: Path) -> bool:
        is_watched = self._is_not_ignored(path) and path not in self._besides
        return is_watched and self._patterns.matches(str(path.relative_to(self.root)))

    def under(self, folder: Path) -> Iterator[Path]:
        for parent, folders, files in os.walk(folder):
            folders[:] = [name for name in folders if self._is_not_ignored(Path(parent, name))]
            paths = [Path(parent, name) for name in files]
            yield from (path for path in paths if path in self)

    def _is_not_ignored(self, path: Path) -> bool:
        if not path.is_relative_to(self.root):
            return False
        return self._filter(watchfiles.Change.modified, str(path.relative_to(self.root)))


class FileChanges:
    """Is due after a burst of changes. Those from before a cycle ended do not count: it made them, or checked them."""

    next_tick: datetime | None = None

    def __init__(self, files: WatchedFiles) -> None:
        self._files = files
        self._covered = 0.0  # the time up to which the last cycle saw the files
        self._burst: tuple[float, float] | None = None  # when its first and its latest change were seen
        self._changes = watchfiles.watch(
            files.root,
            watch_filter=None,
            debounce=100,
            step=10,
            rust_timeout=1,
            yield_on_timeout=True,
            ignore_permission_denied=True,
        )
        self._collect()  # nothing is watched until the first look

    def rearm(self, began: datetime, ended: datetime, now: datetime) -> None:
        self._covered = ended.timestamp()
        self._burst = None

    def is_due(self, now: datetime) -> bool:
        changes = self._collect()
        clock = time.monotonic()
        if any(self._counts(change, Path(path)) for change, path in changes):
            began = self._burst[0] if self._burst else clock
            self._burst = (began, clock)
        if self._burst is None:
            return False
        first, latest = self._burst
        return clock - latest >= QUIET_SECONDS or clock - first >= LONGEST_BURST_SECONDS

    def _collect(self) -> set[tuple[watchfiles.Change, str]]:
        try:
            return next(self._changes)
        except (OSError, RuntimeError) as error:
            raise UserError(
                f"The files in {self._files.root} cannot be watched ({error}). "
                "Use --every, or set WATCHFILES_FORCE_POLLING=1."
            ) from error

    def _counts(self, change: watchfiles.Change, path: Path) -> bool:
        # A folder that is moved in, or filled as soon as it is made, announces only itself.
        matches = path in self._files or (change == watchfiles.Change.added and any(self._files.under(path)))
        clock_was_set_back = time.time() < self._covered
        return matches and (clock_was_set_back or _changed_at(path) > self._covered)


def _changed_at(path: Path) -> float:
    """When a path last changed or, if it is gone, the folder that held it."""
    try:
        return path.lstat().st_ctime
    except OSError:
        return _changed_at(path.parent)

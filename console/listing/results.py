"""What has become of the results of runs on a branch. Git knows that, and the log does not."""

from __future__ import annotations

import time
from collections.abc import Collection

from ...store.home import Home
from ...store.log.landings import landed_since, result_branches, why_left_out
from .rows import Group, RunRow

SHORTEST_PAUSE = 2  # seconds between two looks at git
LONGEST_PAUSE = 30
PAUSE_FACTOR = 200  # the pause is this many times as long as a look, so that an idle console stays cheap


class Results:
    def __init__(self) -> None:
        self._left_out: dict[str, str | None] = {}
        self._landed: set[str] = set()
        self._branches: set[str] = set()
        self._next_look = 0.0

    def expire(self) -> None:
        """Makes the next `refresh` ask git."""
        self._next_look = 0

    def refresh(self, home: Home, rows: Collection[RunRow]) -> bool:
        """Asks git if it is time to, and returns whether it did."""
        began = time.monotonic()
        if began < self._next_look:
            return False
        newest_first = sorted((row for row in rows if row.result), key=lambda row: row.started, reverse=True)
        oldest_starts = {row.result.checkout: row.result.start for row in newest_first if row.result}
        self._landed = {run for checkout, start in oldest_starts.items() for run in landed_since(checkout, start)}
        self._branches = {branch for checkout in oldest_starts for branch in result_branches(checkout)}
        self._left_out = {row.id: why_left_out(home, row.id) for row in newest_first if row.id not in self._landed}
        pause = PAUSE_FACTOR * (time.monotonic() - began)
        self._next_look = began + min(max(SHORTEST_PAUSE, pause), LONGEST_PAUSE)
        return bool(oldest_starts)

    def describe(self, rows: Collection[RunRow]) -> list[RunRow]:
        """Gives each ended run its group and its tag. A retried run, or one whose branch is gone, asks for nothing."""
        retries = {row.retry_of: row.id for row in rows}
        return [self._described(row, retries.get(row.id)) for row in rows]

    def _described(self, row: RunRow, retried_as: str | None) -> RunRow:
        if row.id in self._landed:
            return row._replace(tag="landed", advice="Landed")
        if retried_as and row.group not in (Group.LIVE, Group.QUEUED):
            return row._replace(group=Group.OVER, tag="retried", advice=f"Retried as run {retried_as}")
        if row.result is None:
            return row
        if row.result.branch not in self._branches:
            return row._replace(tag="no branch", advice="Its branch is gone, and it has not landed")
        if why := self._left_out.get(row.id):
            return row._replace(group=Group.NEEDS_YOU, tag="left out", advice=f"It did not land; R retries it. {why}")
        return row._replace(group=Group.TO_LAND, tag="to land", advice="Ready: l lands it")

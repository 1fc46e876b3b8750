"""What has become of the results of runs on a branch. Git knows that, and the log does not."""

import time
from collections.abc import Collection

from ...store.log.landings import Landings, Standing
from .rows import Group, RunRow

SHORTEST_PAUSE = 2  # seconds between two looks at git
LONGEST_PAUSE = 30
PAUSE_FACTOR = 200  # the pause is this many times as long as a look, so that an idle console stays cheap


class Results:
    def __init__(self) -> None:
        self._standings: dict[str, Standing | None] = {}
        self._next_look = 0.0

    def expire(self) -> None:
        """Makes the next `refresh` ask git."""
        self._next_look = 0

    def refresh(self, rows: Collection[RunRow]) -> bool:
        """Asks git if it is time to, and returns whether it did."""
        began = time.monotonic()
        if began < self._next_look:
            return False
        results = [row.result for row in rows if row.result]
        landings = Landings(results)
        self._standings = {result.run: landings.standing(result) for result in results}
        pause = PAUSE_FACTOR * (time.monotonic() - began)
        self._next_look = began + min(max(SHORTEST_PAUSE, pause), LONGEST_PAUSE)
        return bool(results)

    def describe(self, rows: Collection[RunRow]) -> list[RunRow]:
        """Gives each ended run its group and its tag. A retried or dismissed run asks for nothing."""
        retries = {row.retry_of: row.id for row in rows}
        return [self._described(row, retries.get(row.id)) for row in rows]

    def _described(self, row: RunRow, retried_as: str | None) -> RunRow:
        standing = self._standings.get(row.id)
        if standing == "landed":
            return row._replace(tag="landed", advice="Landed")
        if retried_as and row.group not in (Group.LIVE, Group.QUEUED):
            return row._replace(group=Group.OVER, tag="retried", advice=f"Retried as run {retried_as}")
        if row.dismissed:
            return row._replace(group=Group.OVER, tag="dismissed", advice="Set aside, and its branch is kept")
        if standing == "reverted":
            return row._replace(tag="reverted", advice="It landed and was reverted; l lands it again")
        if row.replaced_by and row.group != Group.LIVE:
            advice = f"Redone on top of the others, as run {row.replaced_by}"
            return row._replace(group=Group.OVER, tag="replaced", advice=advice)
        if standing != "ready":
            return row
        if row.left_out:
            advice = f"It did not land; R retries it. {row.left_out}"
            return row._replace(group=Group.NEEDS_YOU, tag="left out", advice=advice)
        advice = (
            f"It does not fit with the rest of its batch. {row.why_unfit}" if row.why_unfit else "Ready: l lands it"
        )
        return row._replace(group=Group.TO_LAND, tag="to land", advice=advice)

"""What is selected at a key press. The key acts on this, and not on what the log may hold a moment later."""

from typing import NamedTuple

from ...store.log.runs import Run
from ..listing.rows import RunRow, RunTable, Subject
from .log_pool import LogApp


class Selection(NamedTuple):
    app: LogApp
    table: RunTable
    row: RunRow | None
    subject: Subject | None
    step: int | None
    marked: list[RunRow]  # to be landed together
    results: list[str]  # the listed results that wait for a person

    @property
    def run(self) -> Run:
        assert isinstance(self.subject, Run)
        return self.subject

    def next_result(self, leaving: list[str]) -> str | None:
        """Where the cursor goes if its result is among those that move away, so that the reading goes on in order."""
        selected = self.row.id if self.row else ""
        if selected not in leaving or selected not in self.results:
            return None
        rest = self.results[self.results.index(selected) :]
        return next((name for name in rest if name not in leaving), None)

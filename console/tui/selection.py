"""What is selected at a key press. The key acts on this, and not on what the log may hold a moment later."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from textual.screen import Screen

from ...store.log.runs import Run
from ...store.records import Request
from ..listing.rows import RunRow, RunTable, Subject
from .log_pool import LogPool

Drafts = dict[tuple[str, int], str]  # edited goals that are not in force, by run and version


class Selection(NamedTuple):
    pool: LogPool
    table: RunTable
    row: RunRow | None
    subject: Subject | None
    step: int | None
    drafts: Drafts
    readonly: bool
    show: Callable[[Screen[Any]], object]  # opens a dialog

    @property
    def run(self) -> Run:
        assert isinstance(self.subject, Run)
        return self.subject

    @property
    def request(self) -> Request:
        assert self.run.summary.pending
        return self.run.summary.pending

"""A row for every run and watch, kept up to date by reading only what has changed in the log."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import timedelta
from decimal import Decimal

from ...store.errors import LogError, UserError
from ...store.log.batches import total_cap
from ...store.log.browsing import changed_since, forgotten_since
from ...store.log.database import Log
from ...store.log.queue import Queue
from ...store.log.runs import get_run, newest_event
from ...store.log.watches import get_watch, is_halted, names_a_watch
from .results import Results
from .run_rows import Group, RunRow, RunTable, Subject, row_of_run, row_of_watch

NIGHT = timedelta(hours=18)  # an evening's queue and the morning's retries, but not the evening before


class RunIndex:
    """Builds the table of one log, again and again. One thread at a time may call `refresh`."""

    def __init__(self) -> None:
        self.results = Results()
        self._file = self._seen = self._forgotten = 0
        self._rows: dict[str, RunRow] = {}  # as the log has them
        self._held: dict[str, str] = {}  # why a queued run cannot start
        self._ordered: tuple[RunRow, ...] = ()
        self._faults: dict[str, str] = {}

    def refresh(self, log: Log) -> tuple[RunTable, list[RunRow]]:
        """The table, and the runs that have ended or come to need a person since the last refresh."""
        if is_new_log := log.file_id != self._file:
            self._seen, self._forgotten, self._rows, self._ordered, self._faults = 0, 0, {}, (), {}
        newest = newest_event(log)
        changed = [row for row in self._read(log, newest) if row != self._rows.get(row.id)]
        news = [row for row in changed if not is_new_log and _is_news(row, self._rows.get(row.id))]
        self._rows.update((row.id, row) for row in changed)
        self._file, self._seen = log.file_id, max(newest, self._seen)
        if any(row.result for row in changed):
            self.results.expire()
        held, stranded = self._read_queue(log)
        forgot, asked_git = self._drop_forgotten(log), self.results.refresh(log.home, self._rows.values())
        if changed or forgot or asked_git or held != self._held:
            self._held = held
            self._ordered = tuple(sorted(self._described(), key=lambda row: row.order))
        return self._table(log, stranded), news

    def _table(self, log: Log, stranded: tuple[str, ...]) -> RunTable:
        night, (daily_cap, problem) = _night(self._ordered), _settings(log)
        batches = {row.batch for row in night if row.batch}
        caps = {batch: cap for batch in batches if (cap := total_cap(log, batch))}
        problem = next(iter(self._faults.values()), problem)
        return RunTable(self._ordered, night, caps, stranded, log.spent_today(), daily_cap, is_halted(log), problem)

    def _described(self) -> Iterator[RunRow]:
        retries = {row.retry_of: row.id for row in self._rows.values()}
        for row in self._rows.values():
            if row.id in self._held:
                yield row._replace(tag="held", advice=self._held[row.id])
            else:
                yield self.results.describe(row, retries.get(row.id))

    def _read_queue(self, log: Log) -> tuple[dict[str, str], tuple[str, ...]]:
        """Why each held run cannot start, and which of them only lack a process to start them."""
        if not any(row.group == Group.QUEUED for row in self._rows.values()):
            return {}, ()
        queue = Queue(log)
        stranded = tuple(run.id for run in queue.waiting if not queue.has_dispatcher(run.batch))
        held = {run.id: why for run in queue.waiting if (why := queue.why_held(run.id))}
        return held | dict.fromkeys(stranded, "The queue was halted, or its process is gone. Q starts it."), stranded

    def _read(self, log: Log, newest: int) -> Iterator[RunRow]:
        # A process that dies appends nothing, so live runs are always read again.
        names = {row.id for row in self._ordered if row.group == Group.LIVE or row.word == "died"}
        if newest > self._seen:
            names.update(changed_since(log, self._seen))
        for name in names:
            try:
                yield row_of_watch(log, get_watch(log, name)) if names_a_watch(name) else row_of_run(get_run(log, name))
                self._faults.pop(name, None)
            except LogError as error:
                if not isinstance(error.__cause__, ValueError | KeyError):  # the whole log is at fault, not this run
                    raise
                self._faults[name] = f"Run {name} is left out. {error}"
            except UserError:
                continue  # it was forgotten just now

    def _drop_forgotten(self, log: Log) -> bool:
        gone = forgotten_since(log, self._forgotten)
        self._forgotten += len(gone)
        for name in gone:
            self._rows.pop(name, None)
            self._faults.pop(name, None)
        return bool(gone)


def read_subject(log: Log, name: str) -> Subject:
    return get_watch(log, name) if names_a_watch(name) else get_run(log, name)


def _night(rows: tuple[RunRow, ...]) -> tuple[RunRow, ...]:
    """The runs that started in the hours before the newest one. Demos count only while there is no real run."""
    runs = [row for row in rows if not row.is_watch and not row.watch]
    since = max(row.started for row in runs) - NIGHT if runs else None
    recent = [row for row in runs if since and row.started >= since]
    return tuple([row for row in recent if not row.simulated] or recent)


def _is_news(now: RunRow, before: RunRow | None) -> bool:
    if now.group in (Group.LIVE, Group.QUEUED) or now.idle:
        return False
    if before is None or (before.word, before.reason) != (now.word, now.reason):
        return True
    # It may have been answered and have asked again between two refreshes. A rewind, which is no news, costs nothing.
    return before.usd != now.usd


def _settings(log: Log) -> tuple[Decimal | None, str]:
    """The daily cap, and what in the settings keeps runs from starting."""
    try:
        settings = log.home.settings()
    except UserError as error:
        return None, str(error)
    disabled = f"`enabled = false` in {log.home.settings_file}: no run starts."
    return settings.daily_usd, "" if settings.enabled else disabled

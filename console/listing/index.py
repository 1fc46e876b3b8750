"""A row for every run and watch, kept up to date by reading only what has changed in the log."""

from collections.abc import Iterable, Iterator
from decimal import Decimal

from ...store.errors import LogError, UserError
from ...store.log.batches import has_dispatcher, total_cap
from ...store.log.browsing import changed_since, forgotten_since
from ...store.log.database import Log
from ...store.log.queue import Held, Queue
from ...store.log.runs import get_run, look_up_run, newest_event
from ...store.log.watches import find_watch, get_watch, is_halted, names_a_watch
from .results import Results
from .rows import Group, Hold, RunRow, RunTable, Subject, night_of, row_of_run, row_of_watch


class RunIndex:
    """Builds the table of one log, again and again. One thread at a time may call `refresh`."""

    def __init__(self) -> None:
        self.results = Results()
        self._file = 0
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._seen = 0  # the newest event that has been read
        self._forgotten = 0  # how many forgotten runs have been dropped
        self._rows: dict[str, RunRow] = {}  # as the log has them
        self._abandoned: set[str | None] = set()  # the batches that have queued runs and no process to start them
        self._held: dict[str, Held] = {}  # the queued runs that need a person
        self._holds: tuple[Hold, ...] = ()
        self._ordered: tuple[RunRow, ...] = ()
        self._night: tuple[RunRow, ...] = ()
        self._faults: dict[str, str] = {}

    def refresh(self, log: Log) -> tuple[RunTable, list[RunRow]]:
        """The table, and the runs that have ended or come to need a person since the last refresh."""
        is_new_log = log.file_id != self._file
        if is_new_log:
            self._start_afresh()
        newest = newest_event(log)
        changed = [row for row in self._read(log, newest) if row != self._rows.get(row.id)]
        news = [row for row in changed if not is_new_log and _is_news(row, self._rows.get(row.id))]
        self._rows.update((row.id, row) for row in changed)
        self._file = log.file_id
        self._seen = max(newest, self._seen)
        if any(row.result for row in changed):
            self.results.expire()
        forgot = self._drop_forgotten(log)
        asked_git = self.results.refresh(self._rows.values())
        batches = {row.batch for row in self._rows.values() if row.group == Group.QUEUED}
        abandoned = {batch for batch in batches if not has_dispatcher(log, batch)}
        if is_new_log or changed or forgot or asked_git or abandoned != self._abandoned:
            self._abandoned = abandoned
            self._read_queue(log)
            self._ordered = tuple(sorted(self._described(), key=lambda row: row.order))
            self._night = night_of(self._ordered)
        return self._table(log), news

    def _read_queue(self, log: Log) -> None:
        """Finds the runs and the batches that cannot go on without a person."""
        waiting = [row for row in self._rows.values() if row.group == Group.QUEUED or row.holds_batch]
        self._held = {}
        self._holds = ()
        if waiting:
            queue = Queue(log)
            waiting.sort(key=lambda row: row.started, reverse=True)
            self._held = _held_runs(queue)
            self._holds = tuple(_holds(queue, dict.fromkeys(row.batch for row in waiting if row.batch)))

    def _table(self, log: Log) -> RunTable:
        batches = {row.batch for row in self._night if row.batch}
        caps = {batch: cap for batch in batches if (cap := total_cap(log, batch))}
        stranded = tuple(name for name, held in self._held.items() if not held.awaited)
        daily_cap, problem = _settings(log)
        problem = next(iter(self._faults.values()), problem)
        today = log.spent_today()
        return RunTable(
            self._ordered,
            self._night,
            caps,
            stranded,
            today,
            daily_cap,
            is_halted(log),
            problem,
            holds=self._holds,
            dispatching=any(has_dispatcher(log, batch) for batch in batches),
        )

    def _described(self) -> Iterator[RunRow]:
        """The rows, with where each stands in the queue or in git."""
        for row in self.results.describe(self._rows.values()):
            held = self._held.get(row.id)
            yield row._replace(tag="held", advice=held.why) if held else row

    def _read(self, log: Log, newest: int) -> Iterator[RunRow]:
        # A process that dies appends nothing, so live runs are always read again.
        names = {row.id for row in self._ordered if row.group == Group.LIVE or _is_dead_watch(row)}
        if newest > self._seen:
            names.update(changed_since(log, self._seen))
        for name in names:
            try:
                run = look_up_run(log, name)
                yield row_of_run(log, run) if run else row_of_watch(log, find_watch(log, name))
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
    return get_watch(log, name) if names_a_watch(log, name) else get_run(log, name)


def _holds(queue: Queue, batches: Iterable[str]) -> Iterator[Hold]:
    for batch in map(queue.batch, batches):
        if batch.hold:
            runs = tuple(run.id for run in (*batch.held_runs, *batch.queued))
            yield Hold(batch.id, batch.hold.cause, batch.hold.message, runs)


def _held_runs(queue: Queue) -> dict[str, Held]:
    answers = {run.id: queue.why_held(run.id) for run in queue.waiting}
    return {name: held for name, held in answers.items() if held}


def _is_dead_watch(row: RunRow) -> bool:
    return row.is_watch and row.group == Group.NEEDS_YOU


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

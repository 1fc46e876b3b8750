"""A row for every run and watch, kept up to date by reading only what has changed in the log."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import datetime
from decimal import Decimal
from enum import IntEnum
from typing import NamedTuple

from ...store import events as ev
from ...store.errors import LogError, UserError
from ...store.log.browsing import changed_since, forgotten_since
from ...store.log.database import Log
from ...store.log.runs import Run, get_run, newest_event
from ...store.log.watches import Watch, get_watch, is_halted, names_a_watch
from ...store.text import shorten
from ..format.labels import evidence_count, status_label, watch_label

Subject = Run | Watch


class Group(IntEnum):
    """The sections of the list of runs, from the top."""

    NEEDS_YOU = 0
    LIVE = 1
    OVER = 2


class RunRow(NamedTuple):
    """What the list shows of a run or watch. It is far smaller than a summary, so a thousand take little memory."""

    id: str
    group: Group
    at: datetime  # when it started if it is live, or else when it last changed
    seq: int
    glyph: str
    word: str
    objective: str
    reason: str = ""
    met: str = ""
    usd: Decimal | None = None
    alerted: bool = False
    watch: str | None = None  # the watch that it is a cycle of
    idle: bool = False

    @property
    def is_watch(self) -> bool:
        return names_a_watch(self.id)


class RunTable(NamedTuple):
    """All the rows and the totals over them, at one moment."""

    rows: tuple[RunRow, ...] = ()  # by group, and the newest first
    today: Decimal = Decimal(0)
    daily_cap: Decimal | None = None
    halted: bool = False
    problem: str = ""
    unreadable: bool = False  # the problem is the log itself, and the rest is as it was last seen

    def count(self, group: Group, *, watches: bool = False) -> int:
        return sum(item.group == group and item.is_watch == watches for item in self.rows)


class RunIndex:
    """Builds the table of one log, again and again. One thread at a time may call `refresh`."""

    def __init__(self) -> None:
        self._file = self._seen = self._forgotten = 0
        self._rows: dict[str, RunRow] = {}
        self._ordered: tuple[RunRow, ...] = ()
        self._faults: dict[str, str] = {}

    def refresh(self, log: Log) -> tuple[RunTable, list[RunRow]]:
        """The table, and the runs that have ended or come to need a person since the last refresh."""
        if is_new_log := log.file_id != self._file:
            self._seen, self._forgotten, self._rows, self._ordered, self._faults = 0, 0, {}, (), {}
        newest = newest_event(log)
        changed = [item for item in self._read(log, newest) if item != self._rows.get(item.id)]
        news = [item for item in changed if not is_new_log and _is_news(item, self._rows.get(item.id))]
        self._rows.update((item.id, item) for item in changed)
        self._file, self._seen = log.file_id, max(newest, self._seen)
        if self._drop_forgotten(log) or changed:
            self._ordered = tuple(sorted(self._rows.values(), key=lambda item: (item.group, -item.at.timestamp())))
        cap, problem = _settings(log)
        problem = next(iter(self._faults.values()), problem)
        return RunTable(self._ordered, log.spent_today(), cap, is_halted(log), problem), news

    def _read(self, log: Log, newest: int) -> Iterator[RunRow]:
        # A process that dies appends nothing, so live runs are always read again.
        names = {item.id for item in self._ordered if item.group == Group.LIVE or item.word == "died"}
        if newest > self._seen:
            names.update(changed_since(log, self._seen))
        for name in names:
            try:
                yield _of_watch(log, get_watch(log, name)) if names_a_watch(name) else _of_run(get_run(log, name))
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


def _of_run(run: Run) -> RunRow:
    summary = run.summary
    group = {"needs_human": Group.NEEDS_YOU, "crashed": Group.NEEDS_YOU, "running": Group.LIVE}.get(
        run.status, Group.OVER
    )
    return RunRow(
        run.id,
        group,
        summary.started if group == Group.LIVE else summary.updated,
        summary.seq,
        *status_label(run),
        objective=shorten(summary.goal.objective, 200),
        reason=(summary.ending and summary.ending.reason) or "",
        met=evidence_count(run),
        usd=run.spent.usd,
        alerted=group == Group.LIVE and any(alert.step >= summary.spent.steps - 2 for alert in summary.alerts),
        watch=summary.cycle and summary.cycle.watch,
        idle=run.is_idle_cycle,
    )


def _of_watch(log: Log, watch: Watch) -> RunRow:
    group = Group.LIVE if watch.pid else Group.OVER if isinstance(watch.latest, ev.WatchEnded) else Group.NEEDS_YOU
    first = log.rows(watch.id, limit=1)[0].entry()
    last = log.last(watch.id) or first
    at = first.at if watch.pid else last.at
    return RunRow(watch.id, group, at, last.seq, *watch_label(watch), shorten(watch.started.goal.objective, 200))


def _is_news(now: RunRow, before: RunRow | None) -> bool:
    if now.group == Group.LIVE or now.idle:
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
    return (
        settings.daily_usd,
        "" if settings.enabled else f"`enabled = false` in {log.home.settings_file}: no run starts.",
    )

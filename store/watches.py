"""What the log holds outside any run: the watches and the halt switch."""

from __future__ import annotations

from dataclasses import dataclass

from . import events as ev
from .locks import Lock
from .log import Log
from .rows import COLUMNS, Row

HALT = "halt"


@dataclass(frozen=True)
class Watch:
    id: str
    started: ev.WatchStarted
    latest: ev.Event  # a WatchTicked or WatchEnded, but for the moments around its start and stop
    pid: int | None  # None once it has ended or died


def list_watches(log: Log) -> list[Watch]:
    """Newest first."""
    watches: list[Watch] = []
    for row in log.query(f"select {COLUMNS} from events where kind = 'watch_started' order by id desc"):
        first = Row(*row).entry()
        assert isinstance(first.event, ev.WatchStarted)
        latest = (log.last(first.run) or first).event
        holder = None if isinstance(latest, ev.WatchEnded) else Lock(log.home.lock_file(first.run)).holder()
        watches.append(Watch(first.run, first.event, latest, holder.pid if holder else None))
    return watches


def is_halted(log: Log) -> bool:
    last = log.last(HALT)
    return last is not None and isinstance(last.event, ev.HaltSet) and last.event.on

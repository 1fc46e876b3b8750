"""Queries for a viewer that keeps up with the log and pages through it."""

import json
import threading
from typing import Any

from ..errors import LogError
from ..home import Home
from .database import Log
from .rows import COLUMNS, Row


class CancellableLog(Log):
    """A connection that uses little memory, and whose next query fails once `cancelled` is set."""

    def __init__(self, home: Home) -> None:
        self.cancelled = threading.Event()
        super().__init__(home)
        self.query("pragma cache_size = -256")  # KB; the system caches the file anyway

    def query(self, sql: str, *parameters: object) -> list[Any]:
        if self.cancelled.is_set():
            raise LogError("The read was cancelled.")
        return super().query(sql, *parameters)


def changed_since(log: Log, event_id: int) -> list[str]:
    """The ids of the runs that have changed, and of the watches that have started, since a `newest_event`."""
    sql = """select id from runs where last_event > ?1
             union all select run from events indexed by watches where kind = 'watch_started' and id > ?1"""
    return [name for (name,) in log.query(sql, event_id)]


def forgotten_since(log: Log, count: int) -> list[str]:
    """The ids of the forgotten runs, oldest first, without the first `count`."""
    return [name for (name,) in log.query("select run from forgotten where rowid > ? order by rowid", count)]


def search_rows(log: Log, run: str, seqs: range, text: str, limit: int) -> list[Row]:
    """The first events among `seqs` that contain the text, in any case. The range may count down."""
    order = "asc" if seqs.step > 0 else "desc"
    sql = f"""select {COLUMNS} from events where run = ? and seq between ? and ?
              and instr(lower(kind || data), lower(?)) order by seq {order} limit ?"""
    lowest, highest = sorted([seqs[0], seqs[-1]])
    as_stored = json.dumps(text, ensure_ascii=False)[1:-1]
    return [Row(*row) for row in log.query(sql, run, lowest, highest, as_stored, limit)]

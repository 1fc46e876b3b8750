"""A stretch of a run's timeline, read from the log a page at a time."""

from __future__ import annotations

import json
from typing import NamedTuple

from ....store import events as ev
from ....store.errors import LogError
from ....store.log.database import Log
from ....store.log.rows import COLUMNS, Row
from ...format.event_lines import event_cost, event_line, is_bookkeeping
from ..ink import BAD, GOOD, HEADING, LIVE, MUTED, WARNING

PAGE = 100


class Sieve(NamedTuple):
    needle: str = ""
    bookkeeping: bool = False


class EventRow(NamedTuple):
    seq: int
    step: int
    clock: str
    label: str
    text: str
    cost: str = ""
    label_style: str = BAD
    text_style: str = BAD


class Stretch(NamedTuple):
    """All the rows that pass the sieve from event `first` to event `last`."""

    rows: list[EventRow]
    first: int
    last: int


def read_stretch(log: Log, run: str, first: int, last: int, sieve: Sieve, *, backwards: bool) -> Stretch:
    """As much of the range as makes a page, from its start or from its end."""
    sql = f"""select {COLUMNS} from events where run = ? and seq between ? and ?
              and instr(lower(kind || data), lower(?)) order by seq {"desc" if backwards else "asc"} limit {PAGE}"""
    needle = json.dumps(sieve.needle, ensure_ascii=False)[1:-1]
    rows: list[EventRow] = []
    low, high = first, last
    while len(rows) < PAGE and low <= high:
        found = [Row(*row) for row in log.query(sql, run, low, high, needle)]
        rows += filter(None, (_sifted(row, sieve) for row in found))
        if len(found) < PAGE:
            low, high = (low, low - 1) if backwards else (high + 1, high)
        else:
            low, high = (low, found[-1].seq - 1) if backwards else (found[-1].seq + 1, high)
    return Stretch(rows[::-1], high + 1, last) if backwards else Stretch(rows, first, low - 1)


def _sifted(row: Row, sieve: Sieve) -> EventRow | None:
    try:
        entry = row.entry()
    except LogError as error:
        return EventRow(row.seq, row.step, "", "damaged", str(error))
    event = entry.event
    if is_bookkeeping(event) and not sieve.bookkeeping:
        return None
    clock = f"{entry.at.astimezone():%H:%M:%S}"
    return EventRow(row.seq, row.step, clock, *event_line(event, with_cost=False), event_cost(event), *_styles(event))


def _styles(event: ev.Event) -> tuple[str, str]:
    match event:
        case _ if is_bookkeeping(event):
            return MUTED, MUTED
        case ev.Replied():
            return HEADING, "" if event.text else MUTED
        case ev.ToolCalled():
            return LIVE, ""
        case ev.ToolReturned():
            return MUTED if event.ok else BAD, MUTED
        case ev.Checked(state="met") | ev.Judged(met=True) | ev.GoalMet():
            return GOOD, GOOD
        case ev.Checked() | ev.Judged():
            return BAD, ""
        case ev.Ended(status="success"):
            return f"bold {GOOD}", f"bold {GOOD}"
        case ev.Ended():
            return f"bold {WARNING}", "bold"
        case ev.Refused() | ev.ModelFailed():
            return BAD, BAD
        case ev.Alerted() | ev.VerdictGiven():
            return WARNING, WARNING
        case ev.Approved() | ev.Denied() | ev.Resumed() | ev.Replanned() | ev.StopRequested() | ev.OperatorEdited():
            return f"bold {LIVE}", LIVE
        case _:
            return MUTED, ""

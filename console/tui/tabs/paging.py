"""A page of a run's timeline, read from the log a page at a time."""

from __future__ import annotations

import json
from typing import NamedTuple

from ....store import events as ev
from ....store.errors import LogError
from ....store.log.database import Log
from ....store.log.rows import COLUMNS, Row
from ...format.event_lines import event_cost, event_line, is_bookkeeping
from ..styled import BAD, GOOD, HEADING, LIVE, MUTED, WARNING

PAGE = 100


class EventFilter(NamedTuple):
    filter_text: str = ""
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


class Page(NamedTuple):
    """All the rows that pass the event_filter from event `first` to event `last`."""

    rows: list[EventRow]
    first: int
    last: int


def read_page(log: Log, run: str, first: int, last: int, event_filter: EventFilter, *, backwards: bool) -> Page:
    """As much of the range as makes a page, from its start or from its end."""
    sql = f"""select {COLUMNS} from events where run = ? and seq between ? and ?
              and instr(lower(kind || data), lower(?)) order by seq {"desc" if backwards else "asc"} limit {PAGE}"""
    filter_text = json.dumps(event_filter.filter_text, ensure_ascii=False)[1:-1]
    rows: list[EventRow] = []
    low, high = first, last
    while len(rows) < PAGE and low <= high:
        found = [Row(*row) for row in log.query(sql, run, low, high, filter_text)]
        rows += filter(None, (_event_row(row, event_filter) for row in found))
        if len(found) < PAGE:
            low, high = (low, low - 1) if backwards else (high + 1, high)
        else:
            low, high = (low, found[-1].seq - 1) if backwards else (found[-1].seq + 1, high)
    return Page(rows[::-1], high + 1, last) if backwards else Page(rows, first, low - 1)


def _event_row(row: Row, event_filter: EventFilter) -> EventRow | None:
    try:
        entry = row.entry()
    except LogError as error:
        return EventRow(row.seq, row.step, "", "damaged", str(error))
    event = entry.event
    if is_bookkeeping(event) and not event_filter.bookkeeping:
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

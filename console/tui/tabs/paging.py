"""Reads a run's timeline from the log, a page at a time."""

from typing import NamedTuple

from ....store import events as ev
from ....store.errors import LogError
from ....store.log.browsing import search_rows
from ....store.log.database import Log
from ....store.log.rows import Row
from ....store.probes import FAILING
from ...format.event_lines import event_cost, event_line, is_bookkeeping
from ..styled import BAD, GOOD, HEADING, LIVE, MUTED, WARNING

PAGE = 100


class EventFilter(NamedTuple):
    run: str
    text: str
    with_bookkeeping: bool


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
    """All the rows that pass the filter, from event `first` to event `last`."""

    rows: list[EventRow]
    first: int
    last: int


def read_page(log: Log, wanted: EventFilter, first: int, last: int, *, backwards: bool) -> Page:
    """Reads about a page of rows from the start of a range of events, or from its end."""
    unread = range(last, first - 1, -1) if backwards else range(first, last + 1)
    rows: list[EventRow] = []
    while unread and len(rows) < PAGE:
        found = search_rows(log, wanted.run, unread, wanted.text, PAGE)
        rows += filter(None, (_event_row(row, wanted) for row in found))
        done = len(unread) if len(found) < PAGE else unread.index(found[-1].seq) + 1
        unread = unread[done:]
    if backwards:
        return Page(rows[::-1], unread.start + 1, last)
    return Page(rows, first, unread.start - 1)


def _event_row(row: Row, wanted: EventFilter) -> EventRow | None:
    try:
        entry = row.entry()
    except LogError as error:
        return EventRow(row.seq, row.step, "", "damaged", str(error))
    event = entry.event
    if is_bookkeeping(event) and not wanted.with_bookkeeping:
        return None
    clock = f"{entry.at.astimezone():%H:%M:%S}"
    label, text = event_line(event, with_cost=False)
    return EventRow(row.seq, row.step, clock, label, text, event_cost(event), *_styles(event))


def _styles(event: ev.Event) -> tuple[str, str]:
    """The styles of an event's label and of its text."""
    match event:
        case _ if is_bookkeeping(event):
            return MUTED, MUTED
        case ev.Replied():
            return HEADING, "" if event.narration else MUTED
        case ev.ReviewBegan() | ev.ReviewerReplied():
            return HEADING, ""
        case ev.Probed() if event.kind == "proof":
            return GOOD, GOOD
        case ev.Probed() if event.kind in FAILING:
            return BAD, ""
        case ev.ToolCalled() | ev.ReviewerCalled():
            return LIVE, ""
        case ev.ToolReturned() | ev.ReviewerAnswered():
            return MUTED if event.ok else BAD, MUTED
        case ev.Checked(state="met") | ev.Judged(met=True) | ev.GoalMet():
            return GOOD, GOOD
        case ev.Checked() | ev.Judged():
            return BAD, ""
        case ev.Ended(status="success"):
            return f"bold {GOOD}", f"bold {GOOD}"
        case ev.Ended():
            return f"bold {WARNING}", "bold"
        case ev.Refused() | ev.HostRefused() | ev.ModelFailed():
            return BAD, BAD
        case ev.Alerted() | ev.VerdictGiven():
            return WARNING, WARNING
        case ev.Approved() | ev.Denied() | ev.Resumed() | ev.Replanned() | ev.StopRequested() | ev.Messaged():
            return f"bold {LIVE}", LIVE
        case ev.OperatorEdited() | ev.BranchWritten():
            return LIVE, LIVE
        case _:
            return MUTED, ""

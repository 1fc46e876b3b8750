"""The whole of one event, or of one check's result."""

import json
from collections.abc import Iterator
from typing import Any, cast

from ....store import events as ev
from ....store.errors import UserError
from ....store.goal.contract import Evidence
from ....store.log.database import Log
from ....store.log.rows import Row
from ....store.log.runs import Run
from ....store.text import clip
from ...format.text import duration
from ..highlight import patch
from ..styled import GAP, HEADING, LIVE, MUTED, WARNING, Paragraph, dotted, line, prose
from .dialog import Reader

LONGEST_TEXT = 100_000
_LONGEST_LEAD = 30


def event_details(run: str, seq: int) -> Reader:
    return Reader(f"Event {seq:,} of run {run}", lambda log: _event(_row(log, run, seq)), wide=True)


def evidence_details(run: Run, item: Evidence) -> Reader:
    return Reader(f"Evidence {item.id}", lambda log: _evidence(log, run, item), wide=True)


def _row(log: Log, run: str, seq: int) -> Row:
    for row in log.rows(run, after=seq - 1, limit=1):
        return row
    raise UserError(f"Run {run} is no longer in the log.")


def _event(row: Row) -> Iterator[Paragraph]:
    when = f"{row.entry().at.astimezone():%Y-%m-%d %H:%M:%S}"
    yield Paragraph(dotted((row.kind, "bold"), (f"step {row.step} · goal v{row.version} · {when}", MUTED)))
    yield GAP
    for name, value in json.loads(row.data).items():
        yield from _outline(name, value, "")


def _outline(name: str, value: Any, indent: str) -> Iterator[Paragraph]:
    """Shows JSON as an outline, so that text keeps its lines and needs no escapes."""
    lead = line(indent, (f"{name}: ", LIVE))
    if isinstance(value, list) and value:
        value = dict(enumerate(cast(list[Any], value), 1))
    if isinstance(value, dict) and value:
        yield Paragraph(lead)
        for key, inner in cast(dict[Any, Any], value).items():
            yield from _outline(str(key), inner, indent + "  ")
        return
    text = value if isinstance(value, str) else json.dumps(value)
    text = clip(text, LONGEST_TEXT, "; `goalkeep log --json` has them")
    if "\n" in text or lead.cell_length > _LONGEST_LEAD:
        yield Paragraph(lead)
        rows = patch(text) if name == "diff" else [prose(text.rstrip("\n"))]
        yield from (row._replace(lead=line(indent, "  ", row.lead)) for row in rows)
    else:
        yield prose(text, lead=lead)


def _evidence(log: Log, run: Run, item: Evidence) -> Iterator[Paragraph]:
    status = run.summary.evidence[item.id]
    yield prose(item.subject, lead=(f"{item.kind}: ", LIVE))
    if not status.seq:
        yield prose("It has not been checked yet.", MUTED)
        return
    entry = _row(log, run.id, status.seq).entry()
    yield prose(status.summary, lead=(f"{status.state}: ", LIVE))
    event = entry.event
    match event:
        case ev.Checked():
            yield prose(f"Checked at step {entry.step}, in {duration(event.seconds)}.", MUTED)
            if event.caveat:
                yield prose(event.caveat, WARNING)
            if event.output.strip():
                yield from (GAP, prose("Output", HEADING), prose(event.output.rstrip()))
        case ev.Judged():
            yield prose(f"Judged at step {entry.step}, with confidence {event.confidence:g}.", MUTED)

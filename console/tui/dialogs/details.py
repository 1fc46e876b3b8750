"""The whole of one event, or of one check's result."""

from __future__ import annotations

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
from ..log_pool import LogPool
from ..styled import LIVE, MUTED, WARNING, Paragraph, dotted, heading, line, prose
from .dialog import Reader

LONGEST_TEXT = 100_000


def event_details(pool: LogPool, run: str, seq: int) -> Reader:
    return Reader(f"Event {seq:,} of run {run}", pool.read(_read_event, run, seq))


def evidence_details(pool: LogPool, run: Run, item: Evidence) -> Reader:
    return Reader(f"Evidence {item.id}", pool.read(lambda log: list(_evidence(log, run, item))))


def _row(log: Log, run: str, seq: int) -> Row:
    for row in log.rows(run, after=seq - 1, limit=1):
        return row
    raise UserError(f"Run {run} is no longer in the log.")


def _read_event(log: Log, run: str, seq: int) -> list[Paragraph]:
    row = _row(log, run, seq)
    when = f"{row.entry().at.astimezone():%Y-%m-%d %H:%M:%S}"
    head = dotted((row.kind, "bold"), *((text, MUTED) for text in (f"step {row.step}", f"goal v{row.version}", when)))
    return [Paragraph(head), Paragraph(), *_fields("", json.loads(row.data))]


def _fields(name: str, value: Any, depth: int = -1) -> Iterator[Paragraph]:
    """Shows JSON as an outline, so that text keeps its lines and needs no escapes."""
    lead = line("  " * depth, (f"{name}: ", LIVE))
    if isinstance(value, dict | list) and value:
        pairs = cast(dict[str, Any], value).items() if isinstance(value, dict) else enumerate(cast(list[Any], value), 1)
        yield from [Paragraph(lead)] if depth >= 0 else []
        for key, inner in pairs:
            yield from _fields(str(key), inner, depth + 1)
        return
    text = (
        clip(value, LONGEST_TEXT, "; `goalkeep log --json` has them") if isinstance(value, str) else json.dumps(value)
    )
    if "\n" in text:
        yield Paragraph(lead)
        rows = patch(text) if name == "diff" else prose(text.rstrip("\n"))
        yield from (row._replace(lead=line("  " * (depth + 1), row.lead)) for row in rows)
    elif lead.cell_length > 30:
        yield Paragraph(line(lead, text))
    else:
        yield Paragraph(line(text), lead)


def _evidence(log: Log, run: Run, item: Evidence) -> Iterator[Paragraph]:
    status = run.summary.evidence[item.id]
    yield from prose(item.subject, lead=(f"{item.kind}: ", LIVE))
    if not status.seq:
        yield from prose("It has not been checked yet.", MUTED)
        return
    entry = _row(log, run.id, status.seq).entry()
    yield from prose(status.summary, lead=(f"{status.state}: ", LIVE))
    match event := entry.event:
        case ev.Checked():
            yield from prose(f"Checked at step {entry.step}, in {duration(event.seconds)}.", MUTED)
            yield from prose(event.caveat, WARNING) if event.caveat else []
            yield from [Paragraph(), heading("Output"), *prose(event.output.rstrip())] if event.output.strip() else []
        case ev.Judged():
            yield from prose(f"Judged at step {entry.step}, with confidence {event.confidence:g}.", MUTED)

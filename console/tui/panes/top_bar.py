"""The top of the screen: the totals, the answers that a night leaves, and a banner for a problem."""

from __future__ import annotations

from decimal import Decimal

from textual.content import Content

from ....agent.models.metering.budget import is_near
from ....store.parsing.amounts import dollars
from ....store.text import count
from ...format.text import inert_line
from ...listing.rows import Group, RunTable, total_usd
from ..styled import BAD, GOOD, KEY, LIVE, MUTED, WARNING, Paragraph, Part, clamp, clickable, dotted, fit, line, spread
from ..widgets.canvas import Canvas


class TopBar(Canvas):
    def __init__(self, *, readonly: bool) -> None:
        super().__init__()
        self._readonly, self._table = readonly, RunTable()

    def show(self, table: RunTable) -> None:
        self._table = table
        self.redraw()

    def paint(self, width: int, height: int) -> list[Content]:
        table = self._table
        switches = dotted(
            ("HALTED, H lifts it", f"bold {BAD}") if table.halted else None,
            ("read-only", WARNING) if self._readonly else None,
        )
        name = (" goalkeep ", "bold $background on $primary")
        has_night = any(row.batch for row in table.night) or bool(table.group(Group.TO_LAND))
        today = line(("today ", MUTED), _spend(table.today, table.daily_cap))
        if has_night:  # the second row has the cost, and another sum beside it would only raise a question
            totals = dotted(*_activity(table), None if table.daily_cap is None else today)
        else:
            totals = dotted(_waiting(table), *_activity(table), today)
        rows = [spread(line(name, "  ", totals), switches + " ", width), *([_night(table, width)] if has_night else [])]
        if table.problem:
            banner = clamp(Paragraph(line(inert_line(table.problem)), line(" ! ")), width - 1, 4)
            rows += [fit(row, width).stylize(f"{BAD} on $removed") for row in banner]
        return rows


def _activity(table: RunTable) -> list[Part | None]:
    live, queued = table.group(Group.LIVE), len(table.group(Group.QUEUED))
    watching = sum(row.is_watch for row in live)
    running = len(live) - watching
    return [
        (f"{running} running", LIVE) if running else None if watching else ("nothing live", MUTED),
        (f"{queued} queued, Q starts them", WARNING) if table.stranded else f"{queued} queued" if queued else None,
        (f"{watching} watching", LIVE) if watching else None,
    ]


def _waiting(table: RunTable) -> Part | None:
    waiting = len(table.group(Group.NEEDS_YOU))
    return (f"{waiting} {'needs' if waiting == 1 else 'need'} you", f"bold {WARNING}") if waiting else None


def _night(table: RunTable, width: int) -> Content:
    """Says what can land, what needs a person and what the night cost, each after the key that goes there."""
    ready, night = len(table.group(Group.TO_LAND)), table.night
    batches = {row.batch or "" for row in night}
    cost = _spend(total_usd(night), table.total_caps.get(batches.pop()) if len(batches) == 1 else None)
    simulated = " simulated" if night[0].simulated else ""
    since = f" since {min(row.started for row in night).astimezone():%a %H:%M}"
    answers = [
        _answer("L", "land all", (f"{ready} to land", f"bold {GOOD}" if ready else MUTED)),
        _answer("!", "next waiting", _waiting(table) or ("0 need you", MUTED)),
        _answer("$", "spend", line(cost, (f"{simulated} for {count(len(night), 'run')}", MUTED))),
    ]
    row = line(" ", line("   ").join(answers))
    return line(row, (since, MUTED)) if row.cell_length + len(since) < width else row


def _answer(key: str, name: str, text: Part) -> Content:
    return clickable(line((f" {key} ", f"{KEY} on $panel"), " ", text), f"screen.press('{name}')")


def _spend(usd: Decimal, cap: Decimal | None) -> Content:
    is_tight = cap is not None and is_near(float(usd), float(cap))
    return line((dollars(usd), WARNING if is_tight else ""), ("" if cap is None else f" of {dollars(cap)}", MUTED))

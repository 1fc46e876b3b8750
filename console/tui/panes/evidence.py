"""Is it getting closer? A row for each piece of evidence."""

from __future__ import annotations

from rich.cells import cell_len
from textual.content import Content

from ....store.goal.contract import Evidence
from ....store.log.runs import Run
from ....store.parsing.amounts import dollars
from ....store.state.summary import EvidenceStatus, Summary
from ....store.text import count, shorten
from ...format.labels import EVIDENCE_GLYPHS, evidence_count
from ..desk import Desk
from ..dialogs.details import evidence_details
from ..ink import BAD, BLANK, GOOD, HEADING, MUTED, WARNING, Passage, clamp, fit, line, sparkline, spread
from ..widgets.scroller import Listing

_STYLES = {"met": GOOD, "missing": BAD, "error": WARNING, "unchecked": MUTED}
_BESIDE_THE_ID = 42  # columns for the state, a little history and the spend
_LONGEST_HISTORY = 12
_ROWS_EACH = {1: 4, 2: 2, 3: 2}  # by how many pieces of evidence share the room beside the budget


class EvidenceList(Listing[Evidence]):
    heading_height = 1
    quiet_cursor = True
    wheel_step = 1

    run: Run

    def __init__(self, desk: Desk) -> None:
        super().__init__()
        self._desk = desk

    def show(self, run: Run) -> None:
        self.run, evidence = run, run.summary.goal.success_evidence
        self.item_height = _ROWS_EACH.get(len(evidence), 1)
        self.show_items(evidence)

    @property
    def copyable(self) -> str:
        return self.current.subject if self.current else ""

    def action_open(self) -> None:
        if self.current:
            self.app.push_screen(evidence_details(self._desk, self.run, self.current))

    def paint_heading(self, width: int) -> list[Content]:
        return [line(("Evidence", HEADING), (f"  {evidence_count(self.run)} met", MUTED))]

    def paint_item(self, index: int, width: int) -> list[Content]:
        item, summary = self.items[index], self.run.summary
        standing = summary.evidence[item.id]
        is_partial = standing.state == "missing" and standing.progress > 0
        glyph, style = ("◐", WARNING) if is_partial else (EVIDENCE_GLYPHS[standing.state], _STYLES[standing.state])
        longest = max(cell_len(other.id) for other in self.items)
        name = fit(item.id, min(longest, max(width - _BESIDE_THE_ID, width // 3)))
        state = f"{int(standing.progress * 100)}%" if is_partial else standing.state
        start = line((glyph, style), " ", name, "  ", (state, style), " ")
        moved = _movement(item, standing, summary)
        moved = moved if start.cell_length + len(moved) <= width else ""
        history = _history(standing, width - start.cell_length - len(moved) - 1)
        said = "optional · " * (item not in summary.goal.required) + shorten(standing.summary or item.subject, 200)
        first = spread(line(start, (history, style)).rstrip(), (moved, MUTED), width)
        below = clamp(Passage(line((said, MUTED)), line("  ")), width, max(self.item_height - 1, 1))
        return [first, *below, BLANK, BLANK][: self.item_height]


def _history(standing: EvidenceStatus, room: int) -> str:
    return sparkline(standing.history[-min(room, _LONGEST_HISTORY) :]) if min(room, len(standing.history)) > 1 else ""


def _movement(item: Evidence, standing: EvidenceStatus, summary: Summary) -> str:
    if standing.state == "met":
        return f"at step {standing.met_step}" if standing.met_step else "from the start"
    if standing.state == "unchecked":
        return {"judge": "judged last", "human": "you sign off"}.get(item.kind, "")
    steps, usd = summary.spent.steps - standing.moved_step, summary.spent.usd - standing.moved_usd
    if not steps:
        return "just moved" if standing.moved_step else ""
    return f"flat {count(steps, 'step')}, {dollars(usd)}"

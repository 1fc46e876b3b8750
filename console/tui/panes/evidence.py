"""The evidence pane: a row for each piece, with its state and its recent progress."""

from __future__ import annotations

from rich.cells import cell_len
from textual.content import Content

from ....store.goal.contract import Evidence
from ....store.log.runs import Run
from ....store.parsing.amounts import dollars
from ....store.state.summary import EvidenceStatus, Summary
from ....store.text import count, shorten
from ...format.labels import EVIDENCE_GLYPHS, evidence_count
from ..dialogs.details import evidence_details
from ..log_pool import LogPool
from ..styled import BAD, BLANK, GOOD, HEADING, MUTED, WARNING, Paragraph, clamp, dotted, fit, line, sparkline, spread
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

    def __init__(self, pool: LogPool) -> None:
        super().__init__()
        self._pool = pool

    def show(self, run: Run) -> None:
        self.run, evidence = run, run.summary.goal.success_evidence
        self.item_height = _ROWS_EACH.get(len(evidence), 1)
        self.show_items(evidence)

    @property
    def copyable(self) -> str:
        return self.current.subject if self.current else ""

    def action_open(self) -> None:
        if self.current:
            self.app.push_screen(evidence_details(self._pool, self.run, self.current))

    def paint_heading(self, width: int) -> list[Content]:
        return [line(("Evidence", HEADING), (f"  {evidence_count(self.run)} met", MUTED))]

    def paint_item(self, index: int, width: int) -> list[Content]:
        item, summary = self.items[index], self.run.summary
        status = summary.evidence[item.id]
        is_partial = status.state == "missing" and status.progress > 0
        glyph, style = ("◐", WARNING) if is_partial else (EVIDENCE_GLYPHS[status.state], _STYLES[status.state])
        longest = max(cell_len(other.id) for other in self.items)
        name = fit(item.id, min(longest, max(width - _BESIDE_THE_ID, width // 3)))
        state = f"{int(status.progress * 100)}%" if is_partial else status.state
        start = line((glyph, style), " ", name, "  ", (state, style), " ")
        moved = _movement(item, status, summary)
        moved = moved if start.cell_length + len(moved) <= width else ""
        history = _history(status, width - start.cell_length - len(moved) - 1)
        said = dotted(
            None if item in summary.goal.required else "optional", shorten(status.summary or item.subject, 200)
        )
        first = spread(line(start, (history, style)).rstrip(), (moved, MUTED), width)
        below = clamp(Paragraph(said.stylize_before(MUTED), line("  ")), width, max(self.item_height - 1, 1))
        return [first, *below, BLANK, BLANK][: self.item_height]


def _history(status: EvidenceStatus, room: int) -> str:
    return sparkline(status.history[-min(room, _LONGEST_HISTORY) :]) if min(room, len(status.history)) > 1 else ""


def _movement(item: Evidence, status: EvidenceStatus, summary: Summary) -> str:
    """Says when the evidence was met, or what has been spent since it last came nearer."""
    if status.state == "met":
        return f"at step {status.met_step}" if status.met_step else "from the start"
    if status.state == "unchecked":
        return {"judge": "judged last", "human": "you sign off"}.get(item.kind, "")
    steps, usd = summary.spent.steps - status.moved_step, summary.spent.usd - status.moved_usd
    if not steps:
        return "just moved" if status.moved_step else ""
    return f"flat {count(steps, 'step')}, {dollars(usd)}"

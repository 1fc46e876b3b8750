"""The evidence pane: a row for each piece, with its state and its recent progress."""

from rich.cells import cell_len
from textual.content import Content

from ....store.goal.contract import Evidence
from ....store.log.runs import Run
from ....store.parsing.amounts import dollars
from ....store.state.summary import EvidenceStatus, Summary
from ....store.text import count, shorten
from ...format.labels import EVIDENCE_GLYPHS, evidence_count
from ..dialogs.details import evidence_details
from ..styled import BLANK, EVIDENCE_STYLES, HEADING, MUTED, WARNING, Paragraph, clamp, dotted, fit, line, spread
from ..widgets.panes import ItemList

_SPARKS = "▁▂▃▄▅▆▇"
_BESIDE_THE_ID = 42  # columns for the state, a little history and the spend
_STATE_WIDTH = 15  # the glyph, the longest state and the gaps
_LONGEST_HISTORY = 12
_ROWS_EACH = {1: 4, 2: 2, 3: 2}  # by how many pieces of evidence share the room beside the budget


class EvidenceList(ItemList[Evidence]):
    _run: Run
    _title = BLANK

    def show(self, run: Run) -> None:
        self._run = run
        evidence = run.summary.goal.success_evidence
        self.item_height = 1 if run.summary.ending else _ROWS_EACH.get(len(evidence), 1)
        title = line(("Evidence", HEADING), (f"  {evidence_count(run)} met", MUTED))
        if title != self._title:  # setting it repaints the list
            self._title = self.border_title = title
        self.show_items(evidence, self.cursor)

    def text_to_copy(self) -> str:
        return self.current.subject if self.current else ""

    def action_select(self) -> None:
        if self.current:
            self.app.push_screen(evidence_details(self._run, self.current))

    def paint_item(self, index: int, width: int) -> list[Content]:
        item = self.items[index]
        status = self._run.summary.evidence[item.id]
        glyph, state, style = _state(status)
        longest_id = max(cell_len(other.id) for other in self.items)
        name = fit(item.id, min(longest_id, max(width - _BESIDE_THE_ID, width // 3)))
        start = line((glyph, style), " ", name, "  ", (state, style), " ")
        movement = _movement(item, status, self._run.summary)
        if start.cell_length + len(movement) > width:
            movement = ""
        history = _sparkline(status.history, width - start.cell_length - len(movement) - 1)
        optional = "" if item in self._run.summary.goal.required else "optional"
        about = dotted(optional, shorten(status.summary or item.subject, 200)).stylize_before(MUTED)
        if self._run.summary.ending:  # it has the budget's room too
            return [spread(fit(start, name.cell_length + _STATE_WIDTH) + about, (movement, MUTED), width)]
        first = spread(line(start, (history, style)).rstrip(), (movement, MUTED), width)
        if self.item_height == 1:
            return [first]
        return [first, *clamp(Paragraph(about, line("  ")), width, self.item_height - 1)]


def _state(status: EvidenceStatus) -> tuple[str, str, str]:
    """A glyph, a word and their style."""
    if status.state == "missing" and status.progress > 0:
        return "◐", f"{int(status.progress * 100)}%", WARNING
    return EVIDENCE_GLYPHS[status.state], status.state, EVIDENCE_STYLES[status.state]


def _sparkline(history: list[float], room: int) -> str:
    length = min(len(history), room, _LONGEST_HISTORY)
    if length < 2:
        return ""
    shares = [min(max(share, 0), 1) for share in history[-length:]]
    return "".join(_SPARKS[round(share * (len(_SPARKS) - 1))] for share in shares)


def _movement(item: Evidence, status: EvidenceStatus, summary: Summary) -> str:
    """Says when the evidence was met, or what has been spent since it last came nearer."""
    if status.state == "met":
        return f"at step {status.met_step}" if status.met_step else "from the start"
    if status.state == "unchecked":
        return {"judge": "judged last", "human": "you sign off"}.get(item.kind, "")
    steps = summary.spent.steps - status.moved_step
    if not steps:
        return "just moved" if status.moved_step else ""
    return f"flat {count(steps, 'step')}, {dollars(summary.spent.usd - status.moved_usd)}"

"""The first line of the screen, and the banner under it."""

from __future__ import annotations

from textual.content import Content

from ....agent.metering.budget import is_near
from ....store.parsing.amounts import dollars
from ...format.text import inert_line
from ..run_index import Group, RunTable
from ..styled import BAD, LIVE, MUTED, WARNING, Paragraph, clamp, dotted, fit, line, spread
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
        rows = [spread(line(name, "  ", self._totals()), switches + " ", width)]
        if table.problem:
            banner = clamp(Paragraph(line(inert_line(table.problem)), line(" ! ")), width - 1, 4)
            rows += [fit(row, width).stylize(f"{BAD} on $removed") for row in banner]
        return rows

    def _totals(self) -> Content:
        table = self._table
        waiting = table.count(Group.NEEDS_YOU) + table.count(Group.NEEDS_YOU, watches=True)
        running, watching = table.count(Group.LIVE), table.count(Group.LIVE, watches=True)
        cap = "" if table.daily_cap is None else f" of {dollars(table.daily_cap)}"
        is_tight = table.daily_cap is not None and is_near(float(table.today), float(table.daily_cap))
        return dotted(
            (f"{waiting} {'needs' if waiting == 1 else 'need'} you", f"bold {WARNING}") if waiting else None,
            (f"{running} running", LIVE) if running else ("nothing live", MUTED) if not watching else None,
            (f"{watching} watching", LIVE) if watching else None,
            line(("today ", MUTED), (dollars(table.today), WARNING if is_tight else ""), (cap, MUTED)),
        )

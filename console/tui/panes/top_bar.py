"""The first line of the screen, and the banner under it."""

from __future__ import annotations

from textual.content import Content

from ....agent.metering.budget import is_near
from ....store.parsing.amounts import dollars
from ...format.text import inert_line
from ..board import Board, Rank
from ..ink import BAD, LIVE, MUTED, WARNING, Passage, clamp, dotted, fit, line, spread
from ..widgets.canvas import Canvas


class TopBar(Canvas):
    def __init__(self, *, readonly: bool) -> None:
        super().__init__()
        self._readonly, self._board = readonly, Board()

    def show(self, board: Board) -> None:
        self._board = board
        self.redraw()

    def paint(self, width: int, height: int) -> list[Content]:
        board = self._board
        switches = dotted(
            ("HALTED, H lifts it", f"bold {BAD}") if board.halted else None,
            ("read-only", WARNING) if self._readonly else None,
        )
        name = (" goalkeep ", "bold $background on $primary")
        rows = [spread(line(name, "  ", self._totals()), switches + " ", width)]
        if board.problem:
            banner = clamp(Passage(line(inert_line(board.problem)), line(" ! ")), width - 1, 4)
            rows += [fit(row, width).stylize(f"{BAD} on $removed") for row in banner]
        return rows

    def _totals(self) -> Content:
        board = self._board
        waiting = board.count(Rank.NEEDS_YOU) + board.count(Rank.NEEDS_YOU, watches=True)
        running, watching = board.count(Rank.LIVE), board.count(Rank.LIVE, watches=True)
        cap = "" if board.daily_cap is None else f" of {dollars(board.daily_cap)}"
        is_tight = board.daily_cap is not None and is_near(float(board.today), float(board.daily_cap))
        return dotted(
            (f"{waiting} {'needs' if waiting == 1 else 'need'} you", f"bold {WARNING}") if waiting else None,
            (f"{running} running", LIVE) if running else ("nothing live", MUTED) if not watching else None,
            (f"{watching} watching", LIVE) if watching else None,
            line(("today ", MUTED), (dollars(board.today), WARNING if is_tight else ""), (cap, MUTED)),
        )

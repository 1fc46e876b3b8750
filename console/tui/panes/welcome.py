"""What stands in for the panes when there is nothing to show, or no room to show it."""

from __future__ import annotations

from textual.content import Content

from ..styled import BLANK, KEY, LIVE, MUTED, Paragraph, fit, line
from ..widgets.canvas import Canvas

SMALLEST = 60, 18  # columns and rows
_WAYS_IN = (
    (("n", KEY), "start a demo or a goal file"),
    (("goalkeep demo", LIVE), "four runs, no key needed"),
    (('goalkeep init "OBJECTIVE"', LIVE), "write a goal for your project"),
)


class Welcome(Canvas):
    unreadable = False

    def paint(self, width: int, height: int) -> list[Content]:
        if self.unreadable:
            rows = [
                line(("The log cannot be read.", "bold")),
                BLANK,
                line(("The console keeps trying. q quits.", MUTED)),
            ]
        else:
            ways = (fit(how, 27) + line((what, MUTED)) for how, what in _WAYS_IN)
            rows = [line(("No runs yet.", "bold"), " One that starts anywhere shows up here."), BLANK, *ways]
        return _centred(rows, width, height)


class TooSmall(Canvas):
    def paint(self, width: int, height: int) -> list[Content]:
        (columns, rows), now = SMALLEST, self.app.size
        text = f"The terminal is too small: {now.width}×{now.height}, and goalkeep needs {columns}×{rows}. q quits."
        return _centred(Paragraph(line(text)).rows(width), width, height)


def _centred(rows: list[Content], width: int, height: int) -> list[Content]:
    indent = Content.blank(max(width - max(row.cell_length for row in rows), 0) // 2)
    return [BLANK] * (max(height - len(rows), 0) * 2 // 5) + [indent + row for row in rows]

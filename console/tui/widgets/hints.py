"""A row of keys and what they do. A click on one presses it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from textual.content import Content

from ..styled import BLANK, KEY, clickable, line
from .canvas import Canvas


class Hint(NamedTuple):
    key: str
    label: str
    action: str
    style: str = KEY

    def painted(self) -> Content:
        return clickable(line((self.key, self.style), " ", self.label), self.action)


class Hints(Canvas):
    """Shows as many of the hints as fit, and always those in `last`."""

    hints: Sequence[Hint] = ()
    last: Sequence[Hint] = ()

    def show(self, hints: Sequence[Hint], last: Sequence[Hint] = ()) -> None:
        if (hints, last) != (self.hints, self.last):
            self.hints, self.last = hints, last
            self.redraw()

    def paint(self, width: int, height: int) -> list[Content]:
        for shown in range(len(self.hints), -1, -1):
            row = line("   ").join(hint.painted() for hint in [*self.hints[:shown], *self.last])
            if row.cell_length <= width:
                return [row]
        return [BLANK]

"""The list of runs and watches."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from textual.content import Content
from textual.message import Message

from ....store.parsing.amounts import dollars
from ..board import Brief, Rank
from ..ink import MUTED, WARNING, dotted, fit, line, spread, status_style
from ..widgets.scroller import Listing


class BriefList(Listing[Brief]):
    class Opened(Message):
        def __init__(self, name: str) -> None:
            super().__init__()
            self.name = name

    wheel_step = 1

    @property
    def selected(self) -> str | None:
        return self.current and self.current.id

    @property
    def copyable(self) -> str:
        return self.selected or ""

    def action_open(self) -> None:
        if self.selected:
            self.post_message(self.Opened(self.selected))

    def show_keeping(self, briefs: Sequence[Brief], name: str | None) -> None:
        """The cursor stays on a run that moves up or down the list, so that a key never reaches another."""
        self.show_items(briefs, next((index for index, item in enumerate(briefs) if item.id == name), None))


class RunList(BriefList):
    """A watch's idle cycles are folded into its row. A filter looks among them too."""

    needle = ""
    total = 0
    _briefs: Sequence[Brief] = ()
    _idle: Counter[str | None] = Counter()

    def show(self, briefs: Sequence[Brief]) -> None:
        if briefs is not self._briefs:
            self._briefs, self._idle = briefs, Counter(item.watch for item in briefs if item.idle)
            self._arrange(self.selected)

    def search(self, needle: str) -> None:
        self.needle, self.cursor, selected = needle, 0, self.selected
        self._arrange(selected)

    def select(self, name: str) -> None:
        self.needle = ""
        self._arrange(name)

    def _arrange(self, selected: str | None) -> None:
        words = self.needle.casefold().split()
        if words:
            shown = [item for item in self._briefs if all(word in _searchable(item) for word in words)]
        else:
            shown = [item for item in self._briefs if not item.idle or item.id == selected]
        self.total = len(self._briefs)
        self.empty = "No run matches. Esc clears the filter." if words else ""
        self.show_keeping(shown, selected)

    def paint_item(self, index: int, width: int) -> list[Content]:
        item = self.items[index]
        objective = (item.objective, MUTED if item.rank == Rank.OVER else "")
        reason, figures = line((item.reason * (item.rank == Rank.NEEDS_YOU), WARNING)), self._figures(item)
        if self.item_height == 1:
            return [spread(line(fit(status(item), 21), objective), line(reason, "  ", figures), width)]
        first = dotted(status(item), reason)
        has_room = first.cell_length + figures.cell_length < width
        return [spread(first, figures if has_room else "", width), fit(line("  ", objective), width)]

    def _figures(self, item: Brief) -> Content:
        if item.usd is None:
            return line((f"{self._idle[item.id]:,} idle" if self._idle[item.id] else "", MUTED))
        return line(("▲ " * item.alerted, WARNING), (f"{item.met} {dollars(item.usd):>6}", MUTED))


class CycleList(BriefList):
    empty = "It has run no cycle yet."

    def paint_item(self, index: int, width: int) -> list[Content]:
        item = self.items[index]
        when = (f"{item.at.astimezone():%b %d %H:%M:%S}  ", MUTED)
        outcome = dotted(("already met; nothing done", MUTED) if item.idle else None, (item.reason, WARNING))
        return [spread(line(when, fit(status(item), 21), outcome), f"{item.met} {dollars(item.usd or 0):>6}", width)]


def status(item: Brief) -> Content:
    style = status_style(item.glyph)
    return line((item.glyph, f"bold {style}"), " ", (item.id, "bold"), " ", (item.word, style))


def _searchable(item: Brief) -> str:
    return f"{item.id} {item.word} {item.reason} {item.objective} {item.watch or ''}".casefold()

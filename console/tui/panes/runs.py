"""The list of runs and watches."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from textual.content import Content
from textual.message import Message

from ....store.parsing.amounts import dollars
from ...listing.rows import Group, RunRow
from ..styled import GOOD, MUTED, WARNING, dotted, fit, line, spread, status_style
from ..widgets.scroller import Listing


class RunRowList(Listing[RunRow]):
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

    def show_keeping(self, rows: Sequence[RunRow], name: str | None) -> None:
        """Shows the rows with the cursor on the named run, wherever that has moved, so that no key reaches another."""
        self.show_items(rows, next((index for index, item in enumerate(rows) if item.id == name), None))


class RunList(RunRowList):
    """Lists runs and watches. A watch's idle cycles are only counted on its row, unless a filter finds them."""

    _rows: Sequence[RunRow] = ()
    _idle: Counter[str | None] = Counter()

    def show(self, rows: Sequence[RunRow]) -> None:
        if rows is not self._rows:
            self._rows, self._idle = rows, Counter(item.watch for item in rows if item.idle)
            self._arrange(self.selected)

    def search(self, filter_text: str) -> None:
        self.filter_text, self.cursor, selected = filter_text, 0, self.selected
        self._arrange(selected)

    def select(self, name: str) -> None:
        self.filter_text = ""
        self._arrange(name)

    def _arrange(self, selected: str | None) -> None:
        words = self.filter_text.casefold().split()
        if words:
            shown = [item for item in self._rows if all(word in _searchable(item) for word in words)]
        else:
            shown = [item for item in self._rows if not item.idle or item.id == selected]
        self.empty = "No run matches. Esc clears the filter." if words else ""
        self.show_keeping(shown, selected)

    def paint_item(self, index: int, width: int) -> list[Content]:
        item = self.items[index]
        objective = (item.objective, MUTED if item.group == Group.OVER else "")
        tag, figures = _tag(item), self._figures(item)
        if self.item_height == 1:
            return [spread(line(fit(status(item), 21), objective), line(tag, "  ", figures), width)]
        first = dotted(status(item), tag)
        if first.cell_length + figures.cell_length >= width:
            return [fit(first, width), spread(line("  ", objective), figures, width)]
        return [spread(first, figures, width), spread(line("  ", objective), (item.agent, MUTED), width)]

    def _figures(self, item: RunRow) -> Content:
        if item.is_watch:
            return line((f"{self._idle[item.id]:,} idle" if self._idle[item.id] else "", MUTED))
        return line(("▲ " if _is_flagged(item) else "", WARNING), (_progress_and_spend(item), MUTED))


class CycleList(RunRowList):
    empty = "It has run no cycle yet."

    def paint_item(self, index: int, width: int) -> list[Content]:
        item = self.items[index]
        when = (f"{item.updated.astimezone():%b %d %H:%M:%S}  ", MUTED)
        outcome = dotted(("already met; nothing done", MUTED) if item.idle else None, (item.reason, WARNING))
        return [spread(line(when, fit(status(item), 21), outcome), _progress_and_spend(item), width)]


def status(item: RunRow) -> Content:
    style = status_style(item.glyph)
    return line((item.glyph, f"bold {style}"), " ", (item.id, "bold"), " ", (item.word, style))


def tag_style(item: RunRow) -> str:
    return GOOD if item.group == Group.TO_LAND else MUTED if item.group == Group.OVER else WARNING


def _is_flagged(item: RunRow) -> bool:
    return item.alerted or (item.unclaimed and item.group != Group.OVER)


def _progress_and_spend(item: RunRow) -> str:
    return f"{item.met} {dollars(item.usd):>7}"


def _tag(item: RunRow) -> Content:
    """Where the run stands in the queue or in git, or else why it needs a person or which cap ran out."""
    reason = item.reason if item.group == Group.NEEDS_YOU or item.word == "budget" else ""
    return line((item.tag or reason, tag_style(item)))


def _searchable(item: RunRow) -> str:
    return f"{item.id} {item.word} {item.reason} {item.tag} {item.agent} {item.objective} {item.watch or ''}".casefold()

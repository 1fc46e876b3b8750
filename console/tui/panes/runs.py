"""The list of runs and watches, and that of a watch's cycles."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath

from textual.content import Content
from textual.message import Message

from ....store.parsing.amounts import dollars
from ....store.text import count
from ...listing.rows import Group, RunRow
from ..styled import LIVE, MUTED, WARNING, dotted, fit, line, spread, status_line, tag_style
from ..widgets.canvas import Frame
from ..widgets.panes import ItemList

_STATUS_WIDTH = 21


class RunList(ItemList[RunRow]):
    """Lists runs and watches. A watch's idle cycles are only counted on its row, unless a filter finds them."""

    @dataclass
    class Opened(Message):
        run: str

    always_shows_cursor = True
    empty_text = "No run matches. Esc clears the filter."

    rows: Sequence[RunRow] = ()  # all of them, of which `items` are listed
    _idle_cycles: Counter[str | None] = Counter()
    _marks: frozenset[str] = frozenset()
    _has_projects = False  # the rows are of more than one

    @property
    def marked(self) -> list[RunRow]:
        return [row for row in self.rows if row.id in self._marks] if self._marks else []

    @property
    def results(self) -> list[str]:
        """The listed results that wait for a person."""
        return [row.id for row in self.items if row.group in (Group.NEEDS_YOU, Group.TO_LAND) and row.is_result]

    def neighbour(self, by: int) -> str | None:
        """The result below the selected one, or above it. From any other run it is the first result."""
        results = self.results
        place = results.index(self.selected) + by if self.selected in results else 0
        return results[place] if 0 <= place < len(results) else None

    def toggle_mark(self) -> None:
        if self.selected:
            self._marks ^= {self.selected}
            self.move(0)

    @property
    def selected(self) -> str | None:
        return self.current and self.current.id

    def text_to_copy(self) -> str:
        return self.selected or ""

    def action_select(self) -> None:
        if self.selected:
            self.post_message(self.Opened(self.selected))

    def show(self, rows: Sequence[RunRow]) -> None:
        """A run loses its mark when it is landed, left out, dismissed or replaced."""
        if rows != self.rows:
            marked_before = {row.id: row.tag for row in self.marked}
            self._marks = frozenset(row.id for row in rows if marked_before.get(row.id) == row.tag)
            self.rows = rows
            self._idle_cycles = Counter(row.watch for row in rows if row.idle)
            self._has_projects = len({row.project for row in rows if row.project and not row.simulated}) > 1
            self._list(self.selected, self.cursor)

    def search(self, filter_text: str) -> None:
        self.filter_text = filter_text
        self._list(self.selected)

    def select(self, name: str) -> None:
        self.filter_text = ""
        self._list(name, self.cursor)

    def _list(self, selected: str | None, fallback: int = 0) -> None:
        """Keeps the cursor on the named run, wherever that has moved, so that no key reaches another."""
        rows = self.listed_rows(selected)
        names = [row.id for row in rows]
        self.show_items(rows, names.index(selected) if selected in names else fallback)

    def listed_rows(self, selected: str | None) -> Sequence[RunRow]:
        if words := self.filter_text.casefold().split():
            return [row for row in self.rows if _matches(row, words)]
        return [row for row in self.rows if not row.idle or row.id == selected]

    def on_pane_changed(self) -> None:
        self.query_ancestor(Frame).label(*self.labels())

    def labels(self) -> tuple[Content, Content]:
        title = line(("Runs", "bold"), (self.filter_text and f" /{self.filter_text}", WARNING))
        place = f"{self.cursor + 1:,} of {len(self.items):,}" if self.items else ""
        return title, line((place, MUTED))

    def paint_item(self, index: int, width: int) -> list[Content]:
        row = self.items[index]
        objective = line((row.title, MUTED if row.group == Group.OVER else ""))
        tag = self.tag_of(row)
        figures = self._figures(row)
        if self.item_height == 1:
            left = fit(status_line(row), _STATUS_WIDTH) + objective
            return [spread(left, line(tag, "  ", figures), width)]
        first = dotted(status_line(row), tag)
        second = line("  ", objective)
        if first.cell_length + figures.cell_length >= width:
            return [first, spread(second, figures, width)]
        first = dotted(first, self.project_of(row))
        return [spread(first, figures, width), spread(second, (row.agent, MUTED), width)]

    def project_of(self, row: RunRow) -> Content:
        """The name of the run's folder, if others have another."""
        is_named = self._has_projects and not row.simulated
        return line((PurePath(row.project).name if is_named else "", MUTED))

    def tag_of(self, row: RunRow) -> Content:
        """Where the run stands in the queue or in git, or else why it needs a person or which cap ran out."""
        if row.id in self._marks:
            return line(("◆ marked", f"bold {LIVE}"))
        reason = row.reason if row.group == Group.NEEDS_YOU or row.status == "budget" else ""
        return line((row.tag or reason, tag_style(row)))

    def _figures(self, row: RunRow) -> Content:
        if row.is_watch:
            idle = self._idle_cycles[row.id]
            return line((f"{idle:,} idle" if idle else "", MUTED))
        is_in_doubt = row.is_result and (row.unclaimed or row.objected or bool(row.why_unfit))
        is_flagged = row.alerted or (is_in_doubt and row.group != Group.OVER)
        figures = dollars(row.usd) if row.is_result else _progress_and_spend(row)
        return line(("▲ " if is_flagged else "", WARNING), (figures, MUTED))


class CycleList(RunList):
    empty_text = "It has run no cycle yet."

    def listed_rows(self, selected: str | None) -> Sequence[RunRow]:
        return self.rows

    def labels(self) -> tuple[Content, Content]:
        totals = f"{count(len(self.rows), 'cycle')}, {self._idle_cycles.total():,} idle"
        return line(("Cycles", "bold")), line((totals, MUTED))

    def paint_item(self, index: int, width: int) -> list[Content]:
        row = self.items[index]
        when = (f"{row.updated.astimezone():%b %d %H:%M:%S}  ", MUTED)
        outcome = ("already met; nothing done", MUTED) if row.idle else (row.reason, WARNING)
        left = line(when, fit(status_line(row), _STATUS_WIDTH), outcome)
        return [spread(left, _progress_and_spend(row), width)]


def _progress_and_spend(row: RunRow) -> str:
    return f"{row.met} {dollars(row.usd):>7}"


def _matches(row: RunRow, words: list[str]) -> bool:
    names = [row.id, row.watch or "", row.agent, PurePath(row.project).name]
    text = " ".join([*names, row.word, row.reason, row.tag, row.objective, row.subject])
    return all(word in text.casefold() for word in words)

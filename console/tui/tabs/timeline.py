"""A run's events. It holds a window of them around the cursor, so its size does not depend on the run's."""

from __future__ import annotations

from functools import lru_cache

from textual.content import Content

from ....store.log.runs import Run
from ..dialogs.details import event_details
from ..styled import MUTED, WARNING, clickable, dotted, fit, line, spread
from ..widgets.scroller import Listing
from .paging import PAGE, EventFilter, EventRow, Page, read_page
from .tab import Tab

WINDOW = 6 * PAGE
NEAR_THE_EDGE = PAGE // 2
_WIDE = 90  # columns from which there is room for the time of day


class Timeline(Listing[EventRow], Tab):
    title = "Timeline"
    pause_factor = 0
    quiet_cursor = True

    _bookkeeping = False
    _first, _last = 1, 0  # the events that the window covers
    _left_at: int | None = None  # the run's last event when the cursor left the tail

    @property
    def is_following(self) -> bool:
        return self._left_at is None

    @property
    def step(self) -> int | None:
        return self.current and self.current.step

    @property
    def copyable(self) -> str:
        return self.current.text if self.current else ""

    def search(self, filter_text: str) -> None:
        self.filter_text = filter_text
        self.restart()

    def toggle_bookkeeping(self) -> None:
        self._bookkeeping = not self._bookkeeping
        self.restart()

    def clear(self) -> None:
        self._first, self._last, self._left_at = 1, 0, None
        self.show_items([])

    def action_move(self, by: int) -> None:
        if self.cursor + by >= len(self.items) - 1 and self._last >= self._head:
            self._left_at = None
        elif self._left_at is None:
            self._left_at = self._head
        super().action_move(by)
        self.reload()

    def action_first(self) -> None:
        self.restart()
        self._left_at = self._head

    def action_last(self) -> None:
        self._left_at = None
        self.show_items(self.items, len(self.items))
        self.reload()

    def action_open(self) -> None:
        if self.run and self.current:
            self.app.push_screen(event_details(self.pool, self.run.id, self.current.seq))

    @property
    def _head(self) -> int:
        return self.run.summary.seq if self.run else 0

    async def load(self, run: Run) -> None:
        """Reads the next page if the cursor is near an end of the window."""
        wants_newer = self.is_following or len(self.items) - self.cursor < self.room + NEAR_THE_EDGE
        if wants_newer and self._last < run.summary.seq:
            first, last, backwards = self._last + 1, run.summary.seq, self.is_following
        elif self._first > 1 and self.cursor < self.room + NEAR_THE_EDGE:
            first, last, backwards = 1, self._first - 1, True
        else:
            return
        wanted = EventFilter(self.filter_text, self._bookkeeping)
        page = await self.pool.read(read_page, run.id, first, last, wanted, backwards=backwards)
        self.empty = "No event matches. Esc clears the filter."
        self._take(page)
        self.reload()

    def _take(self, page: Page) -> None:
        """Adds a page to the end of the window that it touches, and trims the other end."""
        if page.last + 1 == self._first:
            rows, shift, self._first = [*page.rows, *self.items], len(page.rows), page.first
            if len(rows) > WINDOW:
                rows, self._last = rows[:WINDOW], rows[WINDOW].seq - 1
        elif page.first == self._last + 1:
            rows, shift, self._last = [*self.items, *page.rows], 0, page.last
            if len(rows) > WINDOW:
                rows, shift, self._first = rows[-WINDOW:], WINDOW - len(rows), rows[-WINDOW].seq
        elif self.is_following:  # the tail has outrun the window
            (rows, self._first, self._last), shift = page, 0
        else:
            return
        self.top += shift
        self.show_items(rows, len(rows) if self.is_following else self.cursor + shift)

    def remark(self) -> Content:
        new = 0 if self._left_at is None else self._head - self._left_at
        is_live = self.run is not None and self.run.status == "running"
        return dotted(
            (f"/{self.filter_text}", WARNING) if self.filter_text else None,
            ("with bookkeeping", MUTED) if self._bookkeeping else None,
            clickable((f"+{new:,} new, G follows", f"bold {WARNING}"), "screen.follow") if new else None,
            ("following", MUTED) if self.is_following and is_live else None,
            (f"{self.current.seq:,} of {self._head:,}", MUTED) if self.current and not self.is_following else None,
        )

    def with_scroll_bar(self, rows: list[Content], total: int, width: int) -> list[Content]:
        """Draws the bar only if the window holds the whole run. Otherwise it would mislead."""
        is_whole = self._first == 1 and self._last >= self._head
        return super().with_scroll_bar(rows, total, width) if is_whole else rows

    def paint_item(self, index: int, width: int) -> list[Content]:
        row = self.items[index]
        begins_step = index == self.top or self.items[index - 1].step != row.step
        step = f"{row.step if begins_step else '':>{max(len(str(self.items[-1].step)), 2)}}  "
        return [_painted(row, step, width)]


@lru_cache(maxsize=PAGE)
def _painted(row: EventRow, step: str, width: int) -> Content:
    label = fit((row.label, row.label_style), max(len(row.label), 8))
    left = line((step, MUTED), label, " ", (row.text, row.text_style))
    clock = f"  {row.clock}" if width >= _WIDE else ""
    return spread(left, line((row.cost, MUTED), (clock, f"{MUTED} 70%")), width)

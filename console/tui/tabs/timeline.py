"""A run's events. It holds a window of them around the cursor, so its size does not depend on the run's."""

from functools import lru_cache

from textual.content import Content

from ....store.log.runs import Run
from ..dialogs.details import event_details
from ..styled import FAINT, MUTED, WARNING, Part, clickable, dotted, line, spread
from ..widgets.panes import ItemList
from .paging import PAGE, EventFilter, EventRow, Page, read_page
from .tab import RunTab

WINDOW = 6 * PAGE
_WIDE = 90  # columns from which there is room for the time of day


class Timeline(ItemList[EventRow], RunTab):  # pyright: ignore[reportIncompatibleMethodOverride]
    title = "Timeline"
    pause_factor = 0
    wheel_step = 3

    _with_bookkeeping = False
    _first = 1  # the events that the window covers
    _last = 0
    _left_at: int | None = None  # the run's last event when the cursor left the tail

    @property
    def is_following(self) -> bool:
        return self._left_at is None

    @property
    def step(self) -> int | None:
        return self.current and self.current.step

    @property
    def _newest(self) -> int:
        return self.run.summary.seq if self.run else 0

    def text_to_copy(self) -> str:
        return self.current.text if self.current else ""

    def search(self, filter_text: str) -> None:
        self.filter_text = filter_text
        self.restart()

    def toggle_bookkeeping(self) -> None:
        self._with_bookkeeping = not self._with_bookkeeping
        self.restart()

    def clear(self) -> None:
        self._first = 1
        self._last = 0
        self._left_at = None
        self.empty_text = ""
        self.show_items([], 0)

    def move(self, by: int) -> None:
        if self.cursor + by >= len(self.items) - 1 and self._last >= self._newest:
            self._left_at = None
        elif self.is_following:
            self._left_at = self._newest
        super().move(by)
        self.reload()

    def action_scroll_home(self) -> None:
        self.restart()
        self._left_at = self._newest

    def action_scroll_end(self) -> None:
        super().action_scroll_end()
        self._left_at = None

    def action_select(self) -> None:
        if self.run and self.current:
            self.app.push_screen(event_details(self.run.id, self.current.seq))

    async def load(self, run: Run) -> None:
        """Reads the next page if the cursor is near an end of the window."""
        wanted = EventFilter(run.id, self.filter_text, self._with_bookkeeping)
        margin = self.size.height + PAGE // 2
        is_near_the_end = self.is_following or len(self.items) - self.cursor < margin
        read = self.app.pool.read
        if is_near_the_end and self._last < self._newest:
            page = await read(read_page, wanted, self._last + 1, self._newest, backwards=self.is_following)
        elif self.cursor < margin and self._first > 1:
            page = await read(read_page, wanted, 1, self._first - 1, backwards=True)
        else:
            return
        self.empty_text = "No event matches. Esc clears the filter."
        self._add(page)
        self.reload()

    def _add(self, page: Page) -> None:
        """Adds a page to the end of the window that it touches, and trims the other end."""
        if page.last + 1 == self._first:
            rows = [*page.rows, *self.items]
            shift = len(page.rows)
            self._first = page.first
            if len(rows) > WINDOW:
                self._last = rows[WINDOW].seq - 1
                del rows[WINDOW:]
        elif page.first == self._last + 1:
            rows = [*self.items, *page.rows]
            shift = min(WINDOW - len(rows), 0)
            self._last = page.last
            if len(rows) > WINDOW:
                del rows[:-WINDOW]
                self._first = rows[0].seq
        elif self.is_following:  # the tail has outrun the window
            rows = page.rows
            self._first = page.first
            self._last = page.last
            shift = 0
        else:
            return
        self.show_items(rows, len(rows) if self.is_following else self.cursor + shift, shift)

    def caption(self) -> Content:
        parts: list[Part] = [(self.filter_text and f"/{self.filter_text}", WARNING)]
        if self._with_bookkeeping:
            parts.append(("with bookkeeping", MUTED))
        if self._left_at is not None and self._left_at < self._newest:
            news = f"+{self._newest - self._left_at:,} new, G follows"
            parts.append(clickable((news, f"bold {WARNING}"), "follow"))
        if self.current and not self.is_following:
            parts.append((f"{self.current.seq:,} of {self._newest:,}", MUTED))
        if self.is_following and self.run and self.run.status == "running":
            parts.append(("following", MUTED))
        return dotted(*parts)

    def paint_item(self, index: int, width: int) -> list[Content]:
        row = self.items[index]
        begins_step = index == 0 or self.items[index - 1].step != row.step
        digits = max(len(str(self.items[-1].step)), 2)
        return [_painted(row, (f"{row.step:>{digits}}  ", MUTED if begins_step else FAINT), width)]


@lru_cache(maxsize=PAGE)
def _painted(row: EventRow, step: Part, width: int) -> Content:
    left = line(step, (f"{row.label:<8} ", row.label_style), (row.text, row.text_style))
    clock = f"  {row.clock}" if width >= _WIDE else ""
    return spread(left, line((row.cost, MUTED), (clock, f"{MUTED} 70%")), width)

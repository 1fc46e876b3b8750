"""Panes that hold more than they show, and draw only what they show."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Generic, TypeVar

from textual import events
from textual.binding import Binding
from textual.content import Content
from textual.message import Message

from ..styled import FAINT, LIVE, MUTED, Paragraph, fit, line, prose
from .canvas import Canvas

T = TypeVar("T")
MARGIN = 2  # columns on the right, for the scroll bar


class Scroller(Canvas, can_focus=True):
    BINDINGS = [
        Binding("j,down", "move(1)", priority=True),
        Binding("k,up", "move(-1)", priority=True),
        Binding("pagedown,ctrl+d", "page(1)", priority=True),
        Binding("pageup,ctrl+u", "page(-1)", priority=True),
        Binding("g,home", "first", priority=True),
        Binding("G,end", "last", priority=True),
    ]

    class Moved(Message):
        """What it shows, or its place in that, has changed."""

    top: int = 0
    empty = ""  # said when there is nothing to show
    wheel_step = 3

    def action_move(self, by: int) -> None:
        raise NotImplementedError

    def action_page(self, direction: int) -> None:
        self.action_move(direction * max(self.room - 1, 1))

    def action_first(self) -> None:
        self.action_move(-(10**9))

    def action_last(self) -> None:
        self.action_move(10**9)

    def wheel(self, by: int) -> None:
        self.action_move(by)

    def on_mouse_scroll_down(self) -> None:
        self.wheel(self.wheel_step)

    def on_mouse_scroll_up(self) -> None:
        self.wheel(-self.wheel_step)

    @property
    def room(self) -> int:
        """How many entries it shows at once."""
        return self.size.height

    @property
    def copyable(self) -> str:
        return ""

    def moved(self) -> None:
        self.redraw()
        self.post_message(self.Moved())

    def paint_empty(self, width: int) -> list[Content]:
        return [row for paragraph in prose(self.empty, MUTED, " ") for row in paragraph.rows(width - 1)]

    def with_scroll_bar(self, rows: list[Content], total: int, width: int) -> list[Content]:
        if total <= self.room:
            return rows
        length = max(len(rows) * self.room // total, 1)
        start = round((len(rows) - length) * self.top / (total - self.room))
        thumb = line(("▐", FAINT))
        return [fit(row, width - 1) + thumb if start <= y < start + length else row for y, row in enumerate(rows)]


class Pager(Scroller):
    """Paragraphs, wrapped to its width."""

    paragraphs: Sequence[Paragraph] = ()
    _wrapped: tuple[int, list[Content]] = (-1, [])

    def show_paragraphs(self, paragraphs: Sequence[Paragraph]) -> None:
        self.paragraphs, self._wrapped = paragraphs, (-1, [])
        self.moved()

    @property
    def copyable(self) -> str:
        return "\n".join((paragraph.lead + paragraph.text).plain for paragraph in self.paragraphs)

    @property
    def rows_below(self) -> int:
        return max(len(self._rows(self.size.width)) - self.top - self.room, 0) if self.size else 0

    def action_move(self, by: int) -> None:
        self.top += by
        self.moved()

    def on_resize(self) -> None:
        self.moved()

    def natural_height(self, width: int) -> int:
        return len(self._rows(width) or self.paint_empty(width)) if width else 0

    def paint(self, width: int, height: int) -> list[Content]:
        rows = self._rows(width)
        self.top = max(min(self.top, len(rows) - height), 0)
        return self.with_scroll_bar(rows[self.top : self.top + height], len(rows), width) or self.paint_empty(width)

    def _rows(self, width: int) -> list[Content]:
        if self._wrapped[0] != width:
            self._wrapped = width, [row for paragraph in self.paragraphs for row in paragraph.rows(width - MARGIN)]
        return self._wrapped[1]


class Listing(Scroller, Generic[T]):
    """Items of one height, with a cursor. Enter or a double click opens one."""

    BINDINGS = [Binding("enter", "open", priority=True)]

    items: Sequence[T] = ()
    cursor = 0
    item_height = 1
    heading_height = 0
    quiet_cursor = False  # the cursor shows only while the listing has the focus
    filter_text = ""

    def search(self, filter_text: str) -> None:
        """Shows only the items that match, in a listing that can be filtered."""
        raise NotImplementedError

    def paint_item(self, index: int, width: int) -> list[Content]:
        raise NotImplementedError

    def paint_heading(self, width: int) -> list[Content]:
        return []

    def action_open(self) -> None:
        pass

    @property
    def current(self) -> T | None:
        return self.items[self.cursor] if self.items else None

    @property
    def room(self) -> int:
        return max((self.size.height - self.heading_height) // self.item_height, 1)

    def show_items(self, items: Sequence[T], cursor: int | None = None) -> None:
        self.items = items
        self.cursor = max(min(self.cursor if cursor is None else cursor, len(items) - 1), 0)
        self.moved()

    def action_move(self, by: int) -> None:
        self.show_items(self.items, self.cursor + by)

    def wheel(self, by: int) -> None:
        self.top += by
        self.action_move(by)

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        index = self.top + (offset.y - self.heading_height) // self.item_height if offset else -1
        if self.top <= index < len(self.items):
            self.action_move(index - self.cursor)
            if event.chain > 1:
                self.action_open()

    def watch_has_focus(self, _has_focus: bool) -> None:
        self.redraw()

    def natural_height(self, width: int) -> int:
        return self.heading_height + max(len(self.items) * self.item_height, 1)

    def paint(self, width: int, height: int) -> list[Content]:
        if not self.items:
            return self.paint_empty(width)
        self.top = max(min(self.top, self.cursor, len(self.items) - self.room), self.cursor - self.room + 1, 0)
        shown = range(self.top, min(self.top + self.room, len(self.items)))
        rows = [self._marked(row, index, width) for index in shown for row in self.paint_item(index, width - 2)]
        headings = [" " + row for row in self.paint_heading(width - 2)]
        return headings + self.with_scroll_bar(rows, len(self.items), width)

    def _marked(self, row: Content, index: int, width: int) -> Content:
        """Marks the row under the cursor with a bar as well as a colour, for terminals that have no colour."""
        is_active = self.has_focus or not self.can_focus
        if index != self.cursor or (self.quiet_cursor and not is_active):
            return " " + fit(row, width - 2)
        marked = fit(line(("▌", LIVE if is_active else FAINT), row), width - 1)
        return marked.stylize_before("on $cursor" if is_active else "on $panel")

"""The panes that take the focus: a list with a cursor, and a long text. Both draw only what is in view."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Generic, TypeVar

from textual import events
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.geometry import Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.widget import Widget
from textual.widgets import OptionList

from ..log_pool import LogApp
from ..styled import BLANK, FAINT, LIVE, MUTED, Paragraph, line, prose
from .canvas import Lines, strip

T = TypeVar("T")

# With priority, a move has taken effect before the dashboard gets the next key.
MOVE_KEYS: list[BindingType] = [
    Binding("j,down", "scroll_down", priority=True),
    Binding("k,up", "scroll_up", priority=True),
    Binding("pagedown,ctrl+d", "page_down", priority=True),
    Binding("pageup,ctrl+u", "page_up", priority=True),
    Binding("g,home", "scroll_home", priority=True),
    Binding("G,end", "scroll_end", priority=True),
]


class Pane(Widget):
    class Changed(Message):
        """What it shows, or its place in that, has changed."""

    app: LogApp
    filter_text = ""

    def search(self, filter_text: str) -> None:
        """Shows only what matches, in a pane that can be filtered."""

    def text_to_copy(self) -> str:
        return ""


class ItemList(OptionList, Pane, Generic[T]):  # pyright: ignore[reportIncompatibleMethodOverride]
    """Items of one height, which a subclass paints. A click moves the cursor, and a double click opens."""

    BINDINGS = [*MOVE_KEYS, Binding("enter", "select", priority=True)]

    items: Sequence[T] = ()
    item_height = 1
    empty_text = ""
    always_shows_cursor = False  # or else only while it has the focus
    wheel_step = 1

    def paint_item(self, index: int, width: int) -> list[Content]:
        raise NotImplementedError

    @property
    def cursor(self) -> int:
        return self.highlighted or 0

    @property
    def current(self) -> T | None:
        return self.items[self.cursor] if self.items else None

    def show_items(self, items: Sequence[T], cursor: int, scroll_by: int = 0) -> None:
        top = self.scroll_y + scroll_by
        self.items = items
        options = [Lines(partial(self.paint_item, index), self.item_height) for index in range(len(items))]
        self.set_options(options or [Lines(prose(self.empty_text, MUTED).rows)])
        self.scroll_y = top
        self.highlighted = cursor
        self.post_message(self.Changed())

    def move(self, by: int) -> None:
        self.highlighted = self.cursor + by
        self.post_message(self.Changed())

    def action_scroll_down(self) -> None:
        self.move(1)

    def action_scroll_up(self) -> None:
        self.move(-1)

    def action_page_down(self) -> None:
        self.move(self.size.height // self.item_height)

    def action_page_up(self) -> None:
        self.move(-(self.size.height // self.item_height))

    def action_scroll_home(self) -> None:
        self.move(-len(self.items))

    def action_scroll_end(self) -> None:
        self.move(len(self.items))

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        event.prevent_default()
        self.move(self.wheel_step)

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        event.prevent_default()
        self.move(-self.wheel_step)

    def on_click(self, event: events.Click) -> None:
        event.prevent_default()
        if "option" in event.style.meta:
            self.move(event.style.meta["option"] - self.cursor)
            if event.chain > 1:
                self.action_select()

    def on_resize(self) -> None:
        self.call_later(self.scroll_to_highlight)

    def render_line(self, y: int) -> Strip:
        """Marks the row under the cursor with a bar, for terminals that have no colour."""
        row = super().render_line(y)
        index = (self.scroll_offset.y + y) // self.item_height
        if self.items and index == self.cursor and (self.has_focus or self.always_shows_cursor):
            mark = line(("▌", LIVE if self.has_focus else FAINT))
            style = self.get_visual_style("option-list--option-highlighted")
            return strip(mark, tuple(mark.spans), 1, style) + row.crop(1)
        return row


class Pager(ScrollView, Pane, can_focus=True):  # pyright: ignore[reportIncompatibleMethodOverride]
    """Paragraphs, wrapped to its width. It uses the Line API, since a diff may have thousands of lines."""

    BINDINGS = MOVE_KEYS

    paragraphs: Sequence[Paragraph] = ()
    _rows: Sequence[Content] = ()
    _wrapped_to: int | None = None

    def show_paragraphs(self, paragraphs: Sequence[Paragraph]) -> None:
        self.paragraphs = paragraphs
        self._wrapped_to = None
        self._wrap(self.size.width)
        self.refresh(layout=True)

    def text_to_copy(self) -> str:
        return "\n".join(paragraph.lead.plain + paragraph.text.plain for paragraph in self.paragraphs)

    def on_resize(self) -> None:
        self._wrap(self.size.width)

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        self._wrap(width)
        return len(self._rows)

    def render_line(self, y: int) -> Strip:
        index = self.scroll_offset.y + y
        row = self._rows[index] if index < len(self._rows) else BLANK
        return strip(row, tuple(row.spans), self.size.width, self.visual_style)

    def _wrap(self, width: int) -> None:
        if width and width != self._wrapped_to:
            room = width - 2  # the scroll bar, and a gap before it
            self._rows = [row for paragraph in self.paragraphs for row in paragraph.rows(room)]
            self._wrapped_to = width
            self.virtual_size = Size(room, len(self._rows))

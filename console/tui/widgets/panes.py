"""The panes that take the focus: a list with a cursor, and a long text. Both draw only what is in view."""

from collections.abc import Sequence
from typing import Generic, TypeVar

from textual import events
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.geometry import Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.widget import Widget

from ..log_pool import LogApp
from ..styled import BLANK, FAINT, LIVE, MUTED, WARNING, Paragraph, fit, line, prose
from .canvas import render_row, repaint_changes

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


class ItemList(ScrollView, Pane, Generic[T], can_focus=True):  # pyright: ignore[reportIncompatibleMethodOverride]
    """Items of one height, with a cursor. A subclass paints those that are in view.

    The items are replaced at each event. An OptionList would then measure all of them and
    repaint every row, which nearly doubles the time from an event to the screen.
    """

    BINDINGS = [*MOVE_KEYS, Binding("enter", "select", priority=True)]

    cursor = 0
    items: Sequence[T] = ()
    item_height = 1
    empty_text = ""
    always_shows_cursor = False  # or else only while it has the focus
    wheel_step = 1

    _rows: Sequence[Content] = ()  # those in view

    def paint_item(self, index: int, width: int) -> list[Content]:
        raise NotImplementedError

    def action_select(self) -> None:
        raise NotImplementedError

    @property
    def current(self) -> T | None:
        return self.items[self.cursor] if self.items else None

    def show_items(self, items: Sequence[T], cursor: int, scroll_by: int = 0) -> None:
        self.items = items
        self.cursor = max(min(cursor, len(items) - 1), 0)
        self.virtual_size = Size(0, len(items) * self.item_height)
        if self.size:
            cursor_at_top = self.cursor * self.item_height
            cursor_at_bottom = cursor_at_top + self.item_height - self.size.height
            self.scroll_y = max(min(self.scroll_y + scroll_by, cursor_at_top), cursor_at_bottom)
        self._redraw()
        self.post_message(self.Changed())

    def move(self, by: int) -> None:
        self.show_items(self.items, self.cursor + by)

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
        offset = event.get_content_offset(self)
        if offset and self.scroll_y + offset.y < self.virtual_size.height:
            self.move((self.scroll_offset.y + offset.y) // self.item_height - self.cursor)
            if event.chain > 1:
                self.action_select()

    def on_resize(self) -> None:
        self.show_items(self.items, self.cursor)

    def watch_has_focus(self, _has_focus: bool) -> None:
        self._redraw()

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self._redraw()

    def render_line(self, y: int) -> Strip:
        return render_row(self, self._rows, y)

    def _redraw(self) -> None:
        rows = self._paint() if self.size else []
        repaint_changes(self, self._rows, rows)
        self._rows = rows

    def _paint(self) -> list[Content]:
        width = self.size.width - 2  # the cursor's mark, and the scroll bar
        if not self.items:
            return prose(self.empty_text, MUTED, " ").rows(width)
        first, hidden_rows = divmod(self.scroll_offset.y, self.item_height)
        end = min(first + self.size.height // self.item_height + 2, len(self.items))
        rows: list[Content] = []
        for index in range(first, end):
            padded = self.paint_item(index, width) + [BLANK] * self.item_height
            rows += [self._with_cursor(row, index, width) for row in padded[: self.item_height]]
        return rows[hidden_rows:]

    def _with_cursor(self, row: Content, index: int, width: int) -> Content:
        """Marks the cursor's row with a bar as well as a colour, for terminals that have no colour."""
        if index == self.cursor and self.has_focus:
            return line(("▌", LIVE), fit(row, width)).stylize_before("on $cursor")
        if index == self.cursor and self.always_shows_cursor:
            return line(("▌", FAINT), fit(row, width)).stylize_before("on $panel")
        return " " + fit(row, width)


class Pager(ScrollView, Pane, can_focus=True):  # pyright: ignore[reportIncompatibleMethodOverride]
    """Paragraphs, wrapped to its width. A diff may have thousands of them."""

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

    def more_below(self) -> Content:
        """Says how many rows are out of sight, for the frame's caption."""
        below = self.max_scroll_y - self.scroll_offset.y if self.display else 0
        return line((f"↓ {below:,} more below" if below > 0 else "", f"bold {WARNING}"))

    def on_resize(self) -> None:
        self._wrap(self.size.width)

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        self._wrap(width)
        return len(self._rows)

    def render_line(self, y: int) -> Strip:
        return render_row(self, self._rows, self.scroll_offset.y + y)

    def _wrap(self, width: int) -> None:
        if width and width != self._wrapped_to:
            room = width - 2  # the scroll bar, and a gap before it
            self._rows = [row for paragraph in self.paragraphs for row in paragraph.rows(room)]
            self._wrapped_to = width
            self.virtual_size = Size(room, len(self._rows))

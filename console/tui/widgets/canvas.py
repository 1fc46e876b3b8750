"""Lines that are painted for the width at hand, and the frame around them."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import zip_longest

from textual.app import App
from textual.containers import Vertical
from textual.content import Content, Span
from textual.geometry import Region, Size
from textual.strip import Strip
from textual.style import Style
from textual.widget import Widget

from ..styled import BLANK, fit


class Canvas(Widget):
    """Shows what a painter gives. Unlike a Static, it asks for a layout only if its height changes."""

    auto_links = False  # pyright: ignore[reportAssignmentType] (what can be clicked keeps its own style)

    def __init__(self, id: str) -> None:
        super().__init__(id=id)
        self._paint: Callable[[int], list[Content]] = lambda _: []
        self._rows: list[Content] = []

    def draw(self, paint: Callable[[int], list[Content]]) -> None:
        """`paint` gives the rows for a width."""
        self._paint = paint
        self.redraw()

    def redraw(self) -> None:
        rows = self._paint(self.size.width)
        repaint_changes(self, self._rows, rows)
        if len(rows) not in (len(self._rows), self.size.height):
            self.refresh(layout=True)
        self._rows = rows

    def on_resize(self) -> None:
        self.redraw()

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return len(self._rows if width == self.size.width else self._paint(width))

    def render_line(self, y: int) -> Strip:
        return render_row(self, self._rows, y)


class Frame(Vertical):
    auto_links = False  # pyright: ignore[reportAssignmentType] (what can be clicked keeps its own style)

    app: App[None]
    _title = BLANK
    _caption = BLANK

    def on_descendant_focus(self) -> None:
        """Does what `:focus-within` would, without restyling every widget inside."""
        self.set_class(self.has_focus_within, "active", update=False)
        self.app.stylesheet.apply(self)  # pyright: ignore[reportUnknownMemberType]

    on_descendant_blur = on_descendant_focus

    def label(self, title: Content, caption: Content = BLANK) -> None:
        """Sets the title and the caption if they have changed. Setting them repaints all that is inside."""
        if not (title.is_same(self._title) and caption.is_same(self._caption)):
            self._title = self.border_title = title
            self._caption = self.border_subtitle = caption


def repaint_changes(widget: Widget, before: Sequence[Content], after: Sequence[Content]) -> None:
    """Repaints only the rows that differ, so that a ticking clock costs one row."""
    for y, (old, new) in enumerate(zip_longest(before, after, fillvalue=BLANK)):
        if not old.is_same(new):
            widget.refresh(Region(0, y, widget.size.width, 1))


def render_row(widget: Widget, rows: Sequence[Content], index: int) -> Strip:
    row = rows[index] if index < len(rows) else BLANK
    spans = tuple(row.spans)  # part of the cache's key, since contents compare by their text alone
    return _cached_strip(row, spans, widget.size.width, widget.visual_style)


@lru_cache(maxsize=160)  # rows that scroll are drawn again and again
def _cached_strip(row: Content, _spans: tuple[Span, ...], width: int, base: Style) -> Strip:
    return Strip(fit(row, width).render_segments(base), width)

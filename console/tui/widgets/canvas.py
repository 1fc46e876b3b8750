"""Lines that are painted for the width at hand, and the frame around them."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache

from textual.containers import Vertical
from textual.content import Content, Span
from textual.css.styles import RulesMap
from textual.strip import Strip
from textual.style import Style
from textual.visual import RenderOptions, Visual
from textual.widget import Widget

from ..styled import BLANK, fit

Painter = Callable[[int], list[Content]]  # gives the lines for a width


class Lines(Visual):
    """Given its height, it is painted only once it comes into view."""

    def __init__(self, paint: Painter, height: int = 0) -> None:
        self._paint = paint
        self._height = height

    def get_optimal_width(self, rules: RulesMap, container_width: int) -> int:
        return container_width

    def get_height(self, rules: RulesMap, width: int) -> int:
        return self._height or len(self._paint(width))

    def render_strips(self, width: int, height: int | None, style: Style, options: RenderOptions) -> list[Strip]:
        return [strip(row, tuple(row.spans), width, style) for row in self._paint(width)]


class Canvas(Widget):
    """Shows what a painter gives. Unlike a Static, it asks for a layout only if its height changes."""

    auto_links = False  # pyright: ignore[reportAssignmentType] (what can be clicked keeps its own style)

    def __init__(self, id: str) -> None:
        super().__init__(id=id)
        self._paint: Painter = lambda _: []
        self._drawn: object = None

    def draw(self, paint: Painter) -> None:
        self._paint = paint
        rows = [(row.plain, row.spans) for row in paint(self.size.width)]
        if rows != self._drawn:
            self._drawn = rows
            self.refresh(layout=len(rows) != self.size.height)

    def render(self) -> Lines:
        return Lines(lambda width: self._paint(width))


class Frame(Vertical):
    auto_links = False  # pyright: ignore[reportAssignmentType] (what can be clicked keeps its own style)

    _title = BLANK
    _caption = BLANK

    def label(self, title: Content, caption: Content = BLANK) -> None:
        """Sets the title and the caption if they have changed. Setting them repaints all that is inside."""
        if not (title.is_same(self._title) and caption.is_same(self._caption)):
            self._title = self.border_title = title
            self._caption = self.border_subtitle = caption


@lru_cache(maxsize=160)  # lines that scroll are drawn again and again
def strip(content: Content, _spans: tuple[Span, ...], width: int, base: Style) -> Strip:
    """Renders one line. Contents compare by their text alone, so the spans are part of the cache's key."""
    return Strip(fit(content, width).render_segments(base), width)

"""A widget that paints its own lines."""

from __future__ import annotations

from functools import lru_cache
from itertools import zip_longest

from textual.app import App
from textual.content import Content, Span
from textual.geometry import Region, Size
from textual.strip import Strip
from textual.style import Style
from textual.widget import Widget

from ..styled import BLANK, fit


class Canvas(Widget):
    """A subclass says what its lines are in `paint`, and calls `redraw` when they may have changed.

    Only lines that did change reach the terminal, and the screen is laid out again only if a height changes.
    """

    app: App[None]
    ALLOW_SELECT = False
    auto_links = False  # pyright: ignore[reportAssignmentType] (what can be clicked keeps its own style)

    _painted: list[Content] = []
    _painted_for: Size | None = None
    _asked_height: int | None = None

    def paint(self, width: int, height: int) -> list[Content]:
        raise NotImplementedError

    def natural_height(self, width: int) -> int:
        """The height that it takes under `height: auto`."""
        return len(self.paint(width, 0))

    def redraw(self) -> None:
        width, height = size = self.size
        if self._asked_height is not None and self._asked_height != self.natural_height(width):
            self.refresh(layout=True)
        before, self._painted, self._painted_for = self._painted, self.paint(width, height) if width else [], size
        for y, (old, new) in enumerate(zip_longest(before, self._painted, fillvalue=BLANK)):
            if not old.is_same(new):
                self.refresh(Region(0, y, width, 1))

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        self._asked_height = self.natural_height(width)
        return self._asked_height

    def render_line(self, y: int) -> Strip:
        width, height = size = self.size
        if size != self._painted_for:
            self._painted, self._painted_for = self.paint(width, height), size
        content = self._painted[y] if y < len(self._painted) else BLANK
        return _strip(content, tuple(content.spans), width, self.visual_style)


@lru_cache(maxsize=160)  # lines that scroll are drawn again and again
def _strip(content: Content, _spans: tuple[Span, ...], width: int, base: Style) -> Strip:
    """Renders one line. Contents compare by their text alone, so the spans are part of the cache's key."""
    return Strip(fit(content, width).render_segments(base), width)

"""A border with a title and a caption."""

from __future__ import annotations

from textual.containers import Vertical
from textual.content import Content

from ..styled import BLANK


class Frame(Vertical):
    auto_links = False  # pyright: ignore[reportAssignmentType] (what can be clicked keeps its own style)

    _labels = BLANK, BLANK

    def label(self, title: Content, caption: Content = BLANK) -> None:
        """Sets the title and the caption if they have changed. Setting them repaints all that is inside."""
        if not (title.is_same(self._labels[0]) and caption.is_same(self._labels[1])):
            self._labels = self.border_title, self.border_subtitle = title, caption

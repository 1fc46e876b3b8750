"""The line that takes the footer's place while a filter is typed."""

from __future__ import annotations

from typing import Any

from textual.binding import Binding

from .field import Field
from .scroller import Listing


class FilterBar(Field):
    BINDINGS = [Binding("escape", "clear"), Binding("down", "move(1)"), Binding("up", "move(-1)")]

    _list: Listing[Any]

    def open(self, listing: Listing[Any], what: str) -> None:
        self._list, self.display = listing, True
        self.placeholder, self.value = f"Filter the {what}. Enter keeps it, Esc clears it", listing.filter_text
        self.screen.set_focus(self)

    def on_input_changed(self) -> None:
        if self.display and self.value != self._list.filter_text:
            self._list.search(self.value)

    def on_input_submitted(self) -> None:
        self.screen.set_focus(self._list)

    def on_blur(self) -> None:
        self.display = self.screen.focused is self or not self.app.app_focus

    def action_move(self, by: int) -> None:
        self._list.action_move(by)

    def action_clear(self) -> None:
        self.value = ""
        self._list.search("")
        self.screen.set_focus(self._list)

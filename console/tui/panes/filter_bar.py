"""The line that takes the footer's place while a filter is typed."""

from __future__ import annotations

from textual.binding import Binding

from ..tabs.timeline import Timeline
from ..widgets.field import Field
from .runs import RunList


class FilterBar(Field):
    BINDINGS = [Binding("escape", "clear"), Binding("down", "move(1)"), Binding("up", "move(-1)")]

    _pane: RunList | Timeline

    def __init__(self) -> None:
        super().__init__("")
        self.display = False

    def open(self, pane: RunList | Timeline) -> None:
        self._pane, self.display = pane, True
        what = "events by any text in them" if isinstance(pane, Timeline) else "runs by id, status or goal"
        self.placeholder, self.value = f"Filter the {what}. Enter keeps it, Esc clears it", pane.needle
        self.screen.set_focus(self)

    def on_input_changed(self) -> None:
        if self.display and self.value != self._pane.needle:
            self._pane.search(self.value)

    def on_input_submitted(self) -> None:
        self.screen.set_focus(self._pane)

    def on_blur(self) -> None:
        self.display = self.screen.focused is self or not self.app.app_focus

    def action_move(self, by: int) -> None:
        self._pane.action_move(by)

    def action_clear(self) -> None:
        self.value = ""
        self._pane.search("")
        self.screen.set_focus(self._pane)

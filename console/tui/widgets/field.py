"""A line to type in."""

from __future__ import annotations

from textual import events
from textual.app import App
from textual.widgets import Input

from ...format.text import inert


class Field(Input):
    app: App[None]

    def __init__(self, placeholder: str, value: str = "") -> None:
        super().__init__(value, placeholder, compact=True, select_on_focus=bool(value))
        self.cursor_blink = False

    def replace(self, text: str, start: int, end: int) -> None:
        super().replace(inert(text).replace("\n", " ").replace("\t", " "), start, end)

    def on_paste(self, event: events.Paste) -> None:
        """Textual would keep only the first line."""
        event.prevent_default().stop()
        self.replace(" ".join(event.text.splitlines()), *self.selection)

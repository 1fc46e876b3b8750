"""A line to type in, which makes control characters visible."""

from __future__ import annotations

from textual import events
from textual.app import App
from textual.binding import Binding
from textual.widgets import Input

from ...format.text import inert


class Field(Input):
    app: App[None]

    def __init__(self, placeholder: str = "", value: str = "", *, enter: str = "") -> None:
        """`enter` tells the footer what that key does."""
        super().__init__(value, placeholder, compact=True, select_on_focus=bool(value))
        self.cursor_blink = False
        if enter:
            self._bindings.key_to_bindings["enter"] = [Binding("enter", "submit", enter)]
            self._bindings.bind("escape", "screen.close", "cancel")
            self._bindings.bind("tab", "app.focus_next")

    def replace(self, text: str, start: int, end: int) -> None:
        super().replace(inert(text).replace("\n", " ").replace("\t", " "), start, end)

    def on_paste(self, event: events.Paste) -> None:
        """Joins the pasted lines, of which Textual would keep only the first."""
        event.prevent_default().stop()
        self.replace(" ".join(event.text.splitlines()), *self.selection)

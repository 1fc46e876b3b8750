"""Lines to type in, which make control characters visible."""

from textual import events
from textual.app import App
from textual.binding import Binding
from textual.widgets import Input

from ...format.text import inert
from .panes import Pane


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


class FilterBar(Field):
    """Takes the footer's place while a filter is typed."""

    BINDINGS = [
        Binding("escape", "clear"),
        Binding("down", "in_pane('scroll_down')"),
        Binding("up", "in_pane('scroll_up')"),
    ]

    _pane: Pane

    def open(self, pane: Pane, what: str) -> None:
        self._pane = pane
        self.placeholder = f"Filter the {what}. Enter keeps it, Esc clears it"
        self.value = pane.filter_text
        self.display = True
        self.screen.set_focus(self)

    def on_input_changed(self) -> None:
        if self.display and self.value != self._pane.filter_text:
            self._pane.search(self.value)

    def on_input_submitted(self) -> None:
        self.screen.set_focus(self._pane)

    def on_blur(self) -> None:
        self.display = self.screen.focused is self or not self.app.app_focus

    async def action_in_pane(self, action: str) -> None:
        await self._pane.run_action(action)

    def action_clear(self) -> None:
        self.value = ""
        self._pane.search("")
        self.screen.set_focus(self._pane)

"""The row that says what the keys do."""

from typing import Any

from textual.binding import Binding
from textual.screen import Screen
from textual.widgets import Footer


class KeyFooter(Footer):
    """Textual's footer, rebuilt only when its keys change, and also while the terminal is not focused."""

    _shown: list[Binding] = []

    def bindings_changed(self, screen: Screen[Any]) -> None:
        shown = [key.binding for key in screen.active_bindings.values() if key.binding.show]
        if shown != self._shown:
            self._shown = shown
            self._bindings_ready = True
            self.call_after_refresh(self.recompose)

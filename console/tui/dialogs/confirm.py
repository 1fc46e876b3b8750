"""A question whose default answer is No."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.message import Message

from ....store.log.database import Log
from ..log_pool import FAULTS, LogPool
from ..styled import MUTED, WARNING
from ..widgets.field import Field
from ..widgets.hints import Hint
from .dialog import Body, TextDialog


class Done(Message):
    """The outcome of a change, for the app to announce."""

    def __init__(self, text: str = "", *, select: str | None = None, failed: bool = False) -> None:
        super().__init__()
        self.text, self.select, self.failed = text, select, failed


class Note(NamedTuple):
    prompt: str
    value: str = ""
    first: bool = False  # the dialog opens in the note
    enter_confirms: bool = True


class Confirm(TextDialog[bool]):
    """Runs `on_confirm` at a yes, and closes once it has succeeded. If it fails, the dialog and its note stay."""

    BINDINGS = [Binding("y", "confirm"), Binding("n,enter", "close")]

    def __init__(
        self,
        pool: LogPool,
        title: str,
        body: Body,
        verb: str,
        on_confirm: Callable[[Log, str], Done],
        note: Note | None = None,
    ) -> None:
        super().__init__(title, body, classes="question")
        self._pool, self._verb, self._on_confirm, self._note = pool, verb, on_confirm, note
        self._field = Field(note.prompt, note.value) if note else None
        self._busy = False

    def contents(self) -> ComposeResult:
        yield self.text
        if self._field:
            yield self._field

    def on_mount(self) -> None:
        self.set_focus(self._field if self._note and self._note.first else self.text)

    def offered(self) -> list[Hint]:
        if self._busy or not self.is_shown:
            return [Hint("Esc", "close", "screen.close")]
        if self._note and self.focused is self._field:
            enter = Hint("Enter", self._verb, "screen.confirm", f"bold {WARNING}")
            leave = Hint("Enter", "finish the note", "app.focus_next")
            return [enter if self._note.enter_confirms else leave, Hint("Esc", "cancel", "screen.close")]
        return [
            Hint("y", self._verb, "screen.confirm", f"bold {WARNING}"),
            Hint("n", "no (the default)", "screen.close"),
            *([Hint("Tab", "write a note", "app.focus_next")] if self._note else []),
        ]

    def on_descendant_focus(self) -> None:
        self.hints.show(self.offered())

    def on_key(self, event: events.Key) -> None:
        """A yes typed ahead is dropped. Stray typing goes into the note, where a later `y` is only a letter."""
        if event.key in ("y", "enter") and event.time < self.filled_at:
            event.stop()
        elif self._field and self.focused is self.text and event.is_printable and event.key not in tuple("ynjkgG"):
            event.stop()
            self.set_focus(self._field)
            self._field.insert_text_at_cursor(event.character or "")

    def on_input_submitted(self) -> None:
        if self._note and self._note.enter_confirms:
            self.action_confirm()
        else:
            self.set_focus(self.text)

    def action_confirm(self) -> None:
        if self.is_shown and not self._busy:
            self._busy = True
            self.say("Working…", MUTED)
            self.hints.show(self.offered())
            self.app.run_worker(self._carry_out(self._field.value if self._field else ""))

    async def _carry_out(self, note: str) -> None:
        app = self.app
        try:
            done = await self._pool.change(self._on_confirm, note)
        except FAULTS as error:
            done = Done(str(error), failed=True)
        self._busy = False
        if self.is_attached and self.is_active:
            if done.failed:
                self.say(done.text)
                self.hints.show(self.offered())
                return
            self.dismiss(True)
        app.post_message(done)

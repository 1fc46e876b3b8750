"""A question whose default answer is No."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.message import Message

from ....store.log.database import Log
from ....store.text import shorten
from ..log_pool import FAULTS
from ..styled import MUTED, Paragraph
from ..widgets.field import Field
from .dialog import Body, Reader, TextDialog

NOTE_PAUSE = 1.0  # seconds


@dataclass
class Done(Message):
    """The outcome of a change, for the app to announce."""

    text: str = ""
    select: str | None = None  # a run to put the cursor on
    failed: bool = False
    report: Sequence[Paragraph] = ()  # takes the place of the dialog, if that is still open


OnConfirm = Callable[[Log, str], Done]  # runs in a thread, and is given the note


class Note(NamedTuple):
    """The line of a dialog in which the operator can write."""

    prompt: str
    value: str = ""
    first: bool = False  # the dialog opens in the note
    enter_confirms: bool = True


class Confirm(TextDialog[bool]):
    """Runs `on_confirm` at a yes, and closes once it has succeeded. If it fails, the dialog and its note stay."""

    BINDINGS = [Binding("enter", "close")]

    def __init__(
        self, title: str, body: Body, verb: str, on_confirm: OnConfirm, note: Note | None = None, *, wide: bool = False
    ) -> None:
        super().__init__(title, body, wide=wide)
        self._on_confirm = on_confirm
        self._note = note
        self._busy = False
        self._bindings.bind("y", "confirm", verb)
        self._bindings.bind("n", "decline", "no (the default)")
        self._pending_answer: events.Key | None = None
        self._field: Field | None = None
        if note:
            enter = verb if note.enter_confirms else "finish the note"
            self._field = Field(note.prompt, note.value, enter=enter)
            self._bindings.bind("tab", "app.focus_next", "write a note")
        self._bindings.bind("escape", "close", "close")

    def contents(self) -> ComposeResult:
        yield self.text
        if self._field:
            yield self._field

    def on_mount(self) -> None:
        self.set_focus(self._field if self._note and self._note.first else self.text)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Asks only once the text has been drawn, however fast the keys come, and until the answer is given."""
        return action not in ("confirm", "decline") or (self.is_shown and not self._busy)

    def action_decline(self) -> None:
        self.action_close()

    def on_key(self, event: events.Key) -> None:
        """Drops a yes that was typed before the text was there, and sends stray typing to the note."""
        pending = self._pending_answer
        self._pending_answer = None
        if pending:
            self.say("")
        if event.key in ("y", "enter") and event.time < self.filled_at:
            event.stop()
        elif pending and event.key in ("enter", pending.key):
            event.stop()
            self._answer(pending)
        elif self._field and not self._busy and event.is_printable:
            event.stop()
            if event.key in ("y", "n") and self.focused is self.text and not pending:
                self._answer_after_pause(event)
            else:
                self.set_focus(self._field)
                first_letter = pending.key if pending else ""
                self._field.insert_text_at_cursor(first_letter + (event.character or ""))

    def _answer_after_pause(self, event: events.Key) -> None:
        """Takes `y` or `n` for an answer only after a pause, since it may be the first letter of a note."""
        if self.is_shown or event.key == "n":
            self._pending_answer = event
            self.say(f"{'Yes' if event.key == 'y' else 'No'}, unless you type on…", MUTED)
            self.set_timer(NOTE_PAUSE, lambda: self._pending_answer is event and self._answer(event))

    def _answer(self, event: events.Key) -> None:
        self._pending_answer = None
        if event.key == "y":
            self.action_confirm()
        else:
            self.call_later(self.action_close)

    def on_input_submitted(self) -> None:
        if self._note and self._note.enter_confirms:
            self.action_confirm()
        else:
            self.set_focus(self.text)

    def action_confirm(self) -> None:
        if self.check_action("confirm", ()):
            self._busy = True
            self.say("Working…", MUTED)
            self.refresh_bindings()
            note = self._field.value if self._field else ""
            self.app.run_worker(self._carry_out(note))

    def show_progress(self, text: str) -> None:
        """Says how `on_confirm` is getting on. Any thread may call it."""
        self.call_later(self.say, shorten(text, 200), MUTED)

    async def _carry_out(self, note: str) -> None:
        app = self.app
        try:
            done = await app.pool.change(self._on_confirm, note)
        except FAULTS as error:
            done = Done(str(error), failed=True)
        self._busy = False
        if self.is_attached and self.is_active:
            if done.failed:
                self.say(done.text)
                self.refresh_bindings()
                return
            if done.report:
                app.switch_screen(Reader(done.text, done.report))  # pyright: ignore[reportUnknownMemberType]
                done.text = ""  # the report has said it
            else:
                self.dismiss(True)
        app.post_message(done)

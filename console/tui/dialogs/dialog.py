"""What the dialogs share: a frame, a row of keys, and a place to say what went wrong."""

from __future__ import annotations

import time
from collections.abc import Awaitable, Sequence
from inspect import isawaitable
from typing import TypeVar

from textual.app import App, ComposeResult
from textual.binding import Binding
from textual.screen import ModalScreen

from ....store.log.runs import Run
from ....store.text import shorten
from ...listing.rows import RunRow
from ..log_pool import FAULTS
from ..styled import BAD, MUTED, WARNING, Paragraph, line, prose
from ..widgets.footer import KeyFooter
from ..widgets.frame import Frame
from ..widgets.scroller import Pager

T = TypeVar("T")
Body = Sequence[Paragraph] | Awaitable[Sequence[Paragraph]]
GAP = Paragraph()


def about(run: Run) -> list[Paragraph]:
    """The start of a dialog about a run: its objective."""
    return [*prose(shorten(run.summary.goal.objective, 200), "bold"), GAP]


def listed(rows: Sequence[RunRow]) -> list[Paragraph]:
    """A gap and then a line for each run, or nothing if there are none."""
    lines = [Paragraph(line((shorten(row.objective, 60), MUTED)), line((f"{row.id}  ", "bold"))) for row in rows]
    return [GAP, *lines] if lines else []


class Dialog(ModalScreen[T], inherit_bindings=False):
    """A subclass yields its `contents`. Its footer shows the bindings that have a description."""

    app: App[None]
    BINDINGS = [Binding("ctrl+c", "close")]

    def __init__(self, title: str, classes: str = "") -> None:
        super().__init__(classes=classes)
        self.heading = line((title, "bold"))
        self.frame, self.remark = Frame(), Pager(id="remark")
        self.remark.can_focus = self.remark.display = False

    def contents(self) -> ComposeResult:
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        self.frame.label(self.heading)
        with self.frame:
            yield from self.contents()
            yield self.remark
            yield KeyFooter()

    def say(self, text: str, style: str = BAD) -> None:
        self.remark.display = bool(text)
        self.remark.show_paragraphs(prose(text, style))

    def action_close(self) -> None:
        if self.is_active:
            self.dismiss()


class TextDialog(Dialog[T]):
    """A dialog with a text that scrolls. It opens at the key press, and fills in the text once that has been read."""

    BINDINGS = [
        Binding("down", "scroll_text(1)"),
        Binding("up", "scroll_text(-1)"),
        Binding("pagedown", "page_text(1)"),
        Binding("pageup", "page_text(-1)"),
    ]

    def __init__(self, title: str, body: Body, classes: str = "") -> None:
        super().__init__(title, classes)
        self.text, self._body = Pager(id="text"), body
        self.is_shown, self.filled_at = False, 0.0

    def contents(self) -> ComposeResult:
        yield self.text

    def on_mount(self) -> None:
        self.text.show_paragraphs(prose("Loading…", MUTED))
        self.run_worker(self._fill())

    async def _fill(self) -> None:
        try:
            self.text.show_paragraphs(await self._body if isawaitable(self._body) else self._body)
            self.filled_at = time.monotonic()
            self.call_after_refresh(self._drawn)
        except FAULTS as error:
            self.text.display = False
            self.remark.styles.margin = 0
            self.say(str(error))

    def _drawn(self) -> None:
        self.is_shown = True
        self.refresh_bindings()

    def action_scroll_text(self, by: int) -> None:
        self.text.action_move(by)

    def action_page_text(self, direction: int) -> None:
        self.text.action_page(direction)

    def on_resize(self) -> None:
        self.call_after_refresh(self.on_scroller_moved)

    def on_scroller_moved(self) -> None:
        """Gives the text the rows that the other parts leave, and says in the frame how many are out of sight."""
        others = [child for child in self.frame.children if child.display and child is not self.text]
        taken = self.frame.gutter.height + sum(max(child.size.height, 1) + 1 for child in others)
        self.text.styles.max_height = max(self.app.size.height - taken, 1)
        below = self.text.rows_below
        self.frame.label(self.heading, line((f"↓ {below:,} more below" if below else "", f"bold {WARNING}")))


class Reader(TextDialog[None]):
    BINDINGS = [Binding("escape,q,enter,question_mark", "close", "close"), Binding("c", "copy", "copy")]

    def action_copy(self) -> None:
        self.app.copy_to_clipboard(self.text.copyable)
        self.say("Copied.", MUTED)

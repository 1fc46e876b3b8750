"""What the dialogs share: a frame, a row of keys, and a place to say what went wrong."""

import time
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from textual.app import ComposeResult
from textual.binding import Binding
from textual.screen import ModalScreen

from ....store.log.database import Log
from ....store.log.runs import Run
from ....store.text import shorten
from ...listing.rows import RunRow
from ..log_pool import FAULTS, LogApp
from ..styled import BAD, GAP, MUTED, Paragraph, line, prose
from ..widgets.canvas import Frame
from ..widgets.footer import KeyFooter
from ..widgets.panes import Pager

T = TypeVar("T")
Body = Sequence[Paragraph] | Callable[[Log], Iterable[Paragraph]]  # a function is called in a thread


def objective(run: Run) -> Paragraph:
    """The start of a dialog about a run."""
    return prose(shorten(run.summary.goal.objective, 200) + "\n", "bold")


def listed(rows: Sequence[RunRow]) -> list[Paragraph]:
    """A gap and then a line for each run, or nothing if there are none."""
    lines = [prose(shorten(row.title, 60), MUTED, (f"{row.id}  ", "bold")) for row in rows]
    return [GAP, *lines] if lines else []


class Dialog(ModalScreen[T], inherit_bindings=False):
    """A subclass yields its `contents`. Its footer shows the bindings that have a description."""

    app: LogApp
    BINDINGS = [Binding("ctrl+c", "close")]

    def __init__(self, title: str, *, wide: bool) -> None:
        super().__init__(classes="wide" if wide else "")
        self.heading = line((title, "bold"))
        self.frame = Frame()
        self.remark = Pager(id="remark")
        self.remark.can_focus = False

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
        self.remark.show_paragraphs([prose(text, style)])

    def action_close(self) -> None:
        if self.is_active:
            self.dismiss()


class TextDialog(Dialog[T]):
    """A dialog with a text that scrolls. It opens at the key press, and fills in the text once that has been read."""

    # The text also scrolls while a note has the focus.
    BINDINGS = [
        Binding("down", "in_text('scroll_down')"),
        Binding("up", "in_text('scroll_up')"),
        Binding("pagedown", "in_text('page_down')"),
        Binding("pageup", "in_text('page_up')"),
    ]

    body_only_reads = True  # so it may be cut short

    def __init__(self, title: str, body: Body, *, wide: bool = False) -> None:
        super().__init__(title, wide=wide)
        self.text = Pager(id="text")
        self.is_shown = False
        self.filled_at = 0.0
        self._body = body

    def contents(self) -> ComposeResult:
        yield self.text

    def on_mount(self) -> None:
        self.text.show_paragraphs([prose("Loading…", MUTED)])
        self.watch(self.text, "scroll_y", self._fit_text, init=False)
        self.screen_layout_refresh_signal.subscribe(self, lambda _: self._fit_text())  # pyright: ignore[reportUnknownMemberType, reportUnknownLambdaType]
        self.run_worker(self._fill())

    async def _fill(self) -> None:
        try:
            self.text.show_paragraphs(await self._read(self._body))
            self.filled_at = time.monotonic()
            self.call_after_refresh(self._drawn)
        except FAULTS as error:
            self.text.display = False
            self.remark.styles.margin = 0
            self.say(str(error))

    async def _read(self, body: Body) -> Sequence[Paragraph]:
        if not callable(body):
            return body
        run = self.app.pool.read if self.body_only_reads else self.app.pool.change
        return await run(lambda log: list(body(log)))

    def _drawn(self) -> None:
        self.is_shown = True
        self.refresh_bindings()

    async def action_in_text(self, action: str) -> None:
        await self.text.run_action(action)

    def _fit_text(self) -> None:
        """Gives the text the rows that the other parts leave, and says in the frame how many are out of sight."""
        others = [child for child in self.frame.children if child.display and child is not self.text]
        taken = self.frame.gutter.height + sum(max(child.size.height, 1) + 1 for child in others)
        self.text.styles.max_height = max(self.app.size.height - taken, 1)
        self.frame.label(self.heading, self.text.more_below())


class Reader(TextDialog[None]):
    BINDINGS = [Binding("escape,q,enter,question_mark", "close", "close"), Binding("c", "copy", "copy")]

    def action_copy(self) -> None:
        self.app.copy_to_clipboard(self.text.text_to_copy())
        self.say("Copied.", MUTED)

"""A person in front of the console: keys in, and the screen's text out."""

import asyncio
import time
from contextlib import asynccontextmanager
from unittest import mock

from rich.cells import cell_len
from textual import events
from textual._compositor import Compositor
from textual.keys import _character_to_key

from goalkeep.console.tui.app import Console
from goalkeep.console.tui.dialogs.dialog import TextDialog

WIDE, SMALL = (130, 36), (80, 24)


class ConsoleUser:
    def __init__(self, pilot, updates):
        self.pilot = pilot
        self.app = pilot.app
        self._updates = updates
        self._frame = None
        self._rows = []
        self.written = []  # to the terminal, beside the screen: the window's title and the clipboard
        self.app._driver.write = self.written.append

    @property
    def rows(self):
        frame = (self.app.screen, self._updates.call_count)
        if frame != self._frame:
            self._frame = frame
            self._rows = [strip.text for strip in self.app.screen._compositor.render_strips()]
        return self._rows

    @property
    def screen(self):
        return "\n".join(self.rows)

    @property
    def in_dialog(self):
        return len(self.app.screen_stack) > 1

    async def until(self, condition, what="it", seconds=60):
        """The condition is only tried at rest, so whatever a test asserts next is not about half a frame."""
        deadline = time.monotonic() + seconds
        while not ((is_at_rest := self._is_at_rest()) and condition()):
            assert time.monotonic() < deadline, f"waited in vain for {what} on:\n{self.screen}"
            await asyncio.sleep(0.03 if is_at_rest else 0.008)

    def _is_at_rest(self):
        """Whether no message, layout or load of a pane is still to come."""
        if self.app.return_code is not None:
            return True
        screen = self.app.screen
        if screen._layout_required or screen._scroll_required or screen._dirty_widgets or screen._callbacks:
            return False
        loading = [worker.node for worker in self.app.workers if not worker.is_finished]
        if any(self.app.dashboard in node.ancestors_with_self for node in loading):
            return False
        return not any(node.message_queue_size for node in (self.app, screen, *screen.walk_children()))

    async def see(self, *texts):
        await self.until(lambda: all(map(self.screen.__contains__, texts)), texts)

    async def lose(self, text):
        await self.until(lambda: text not in self.screen, f"{text!r} to go")

    async def closed(self):
        await self.until(lambda: not self.in_dialog, "the dialog to close")

    async def press(self, *keys):
        """Like a person, it lets each key take effect, and a dialog's text be drawn, before it presses the next."""
        for key in keys:
            self.burst(key)
            await self._settle()

    async def type(self, text):
        self.burst(*text)
        await self._settle()

    async def _settle(self):
        """Pilot's own wait sends a message to every widget. Keys only pass through the focused one and its parents."""
        await _handled_by(self.app)
        for node in (self.app.focused or self.app.screen).ancestors_with_self:
            await _handled_by(node)
        await self.until(self._is_drawn, "the dialog's text")

    def _is_drawn(self):
        dialog = self.app.screen
        return not isinstance(dialog, TextDialog) or dialog.is_shown or dialog.remark.display

    def burst(self, *keys):
        """All at once, as a slow link delivers them."""
        for key in keys:
            self.app.post_message(
                events.Key(_character_to_key(key) if len(key) == 1 else key, key if len(key) == 1 else None)
            )

    def row(self, text):
        return next(row for row in self.rows if text in row)

    def place(self, text):
        row = self.row(text)
        return cell_len(row[: row.index(text)]), self.rows.index(row)

    async def click(self, text, times=1):
        await self.see(text)
        await self.pilot.click(offset=self.place(text), times=times)


async def _handled_by(node):
    """Waits until a widget has handled the messages that it has now, or has gone."""
    handled = asyncio.Event()
    if node.call_later(handled.set):
        while node.is_running and not handled.is_set():
            await asyncio.sleep(0.002)


@asynccontextmanager
async def open_console(home, size=WIDE, **options):
    console = Console(home, **options)
    console.bells = []
    console.bell = lambda: console.bells.append("rung")
    # Drawing is most of a test's time, so the screen is drawn only when a test looks at it and it has changed.
    with mock.patch.object(Compositor, "render_update", return_value=None) as updates:
        async with console.run_test(size=size, notifications=True) as pilot:
            user = ConsoleUser(pilot, updates)
            await user.until(lambda: not console.dashboard.has_class("loading"), "the first look at the log")
            yield user
            console.exit()  # as `q` does. Textual's harness would take the widgets away under a worker that still runs
            await user.until(lambda: not console.is_running, "the console to quit")

"""A person in front of the console: keys in, and the screen's text out."""

import asyncio
import time
from contextlib import asynccontextmanager

from rich.cells import cell_len
from textual import events

from goalkeep.console.tui.app import Console
from goalkeep.console.tui.dialogs.dialog import TextDialog

WIDE, SMALL = (130, 36), (80, 24)


class ConsoleUser:
    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app
        self.written = []  # to the terminal, beside the screen: the window's title and the clipboard
        self.app._driver.write = self.written.append

    @property
    def rows(self):
        return [strip.text for strip in self.app.screen._compositor.render_strips()]

    @property
    def screen(self):
        return "\n".join(self.rows)

    @property
    def in_dialog(self):
        return len(self.app.screen_stack) > 1

    async def until(self, condition, what="it", seconds=60):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, f"waited in vain for {what} on:\n{self.screen}"
            await asyncio.sleep(0.03)

    async def see(self, *texts):
        await self.until(lambda: all(text in self.screen for text in texts), texts)

    async def lose(self, text):
        await self.until(lambda: text not in self.screen, f"{text!r} to go")

    async def closed(self):
        await self.until(lambda: not self.in_dialog, "the dialog to close")

    async def press(self, *keys):
        """Like a person, it lets a dialog's text be drawn before it presses the next key."""
        for key in keys:
            await self.pilot.press(key)
            await self.until(self._is_drawn, "the dialog's text")

    def _is_drawn(self):
        dialog = self.app.screen
        return not isinstance(dialog, TextDialog) or dialog.is_shown or dialog.remark.display

    async def type(self, text):
        await self.press(*text)

    def burst(self, *keys):
        """All at once, as a slow link delivers them."""
        for key in keys:
            self.app.post_message(events.Key(key, key if len(key) == 1 else None))

    def row(self, text):
        return next(row for row in self.rows if text in row)

    def place(self, text):
        row = self.row(text)
        return cell_len(row[: row.index(text)]), self.rows.index(row)

    async def click(self, text, times=1):
        await self.see(text)
        await self.pilot.click(offset=self.place(text), times=times)


@asynccontextmanager
async def open_console(home, size=WIDE, **options):
    console = Console(home, **options)
    console.bells = []
    console.bell = lambda: console.bells.append("rung")
    async with console.run_test(size=size, notifications=True) as pilot:
        user = ConsoleUser(pilot)
        await user.until(lambda: not console.dashboard.has_class("loading"), "the first look at the log")
        yield user

"""The console's app: it feeds the dashboard from the log, and announces a run that ends or needs a person."""

import asyncio
import gc
import sys
import threading
import time
from typing import Any

from textual.binding import Binding
from textual.notifications import SeverityLevel

from ...store.home import Home
from ...store.log.tail import async_rings
from ...store.text import shorten, some
from ..format.text import inert, inert_line
from ..listing.index import RunIndex
from ..listing.rows import Group, RunRow, RunTable
from .dashboard import Dashboard
from .dialogs.confirm import Done
from .keys import key_label
from .log_pool import CHANGE_THREAD, FAULTS, LogApp, LogPool
from .themes import DARK, LIGHT, chosen_theme, remember_theme

RETRY_SECONDS = 0.5
SLOW_TO_OPEN = 1  # seconds, after which the console says that it is waiting for the log
MOST_TOASTS = 3
_SAVE_TITLE = "\x1b[22;2t"
_RESTORE_TITLE = "\x1b[23;2t"


class Console(LogApp, inherit_bindings=False):
    BINDINGS = [Binding("ctrl+q", "quit", priority=True), Binding("ctrl+c", "quit")]
    CSS_PATH = "console.tcss"
    ENABLE_COMMAND_PALETTE = False
    ALLOW_SELECT = False

    def __init__(self, home: Home, *, select: str | None = None, readonly: bool = False) -> None:
        super().__init__()
        self.register_theme(DARK)
        self.register_theme(LIGHT)
        self.theme = chosen_theme(home).name
        self.animation_level = "none"
        self.pool = LogPool(home)
        self.readonly = readonly
        self.drafts = {}
        self.dashboard = Dashboard()
        self._index = RunIndex()
        self._select = select
        self._reloading = asyncio.Lock()
        self._announced: list[RunRow] = []  # the window's title names the first

    def get_default_screen(self) -> Dashboard:
        return self.dashboard

    def on_mount(self) -> None:
        self.run_worker(self._tail())

    async def _tail(self) -> None:
        waiting = self.set_timer(SLOW_TO_OPEN, self._say_waiting)
        await self.reload(self._select)
        waiting.stop()
        if self._select and len(_under_way(self.dashboard.table)) <= 1:  # a narrow screen would hide any others
            await self.dashboard.open(self._select)
        while True:
            async for _ in async_rings(self.pool.home):
                began = time.thread_time()
                await self.reload()
                await asyncio.sleep(time.thread_time() - began)  # a flood of events leaves time for keys
                if self.dashboard.table.unreadable:
                    break  # nothing rings when a log is unlocked or mended
            await asyncio.sleep(RETRY_SECONDS)

    async def _say_waiting(self) -> None:
        problem = f"Waiting for the event log {self.pool.home.log_file}, which may be locked by another program."
        await self.dashboard.show(RunTable(problem=problem, unreadable=True))

    async def reload(self, select: str | None = None, *, ask_git: bool = False) -> None:
        async with self._reloading:
            if ask_git:
                self._index.results.expire()
            try:
                table, news = await self.pool.read(self._index.refresh)
            except FAULTS as error:
                table = self.dashboard.table._replace(problem=str(error), unreadable=True)
                news = []
            await self.dashboard.show(table, select)
            self._announce(news, table)

    async def on_done(self, done: Done) -> None:
        if done.text:
            self.notify(done.text, severity="error" if done.failed else "information")
        self.run_worker(self.reload(done.select, ask_git=True))

    def _announce(self, news: list[RunRow], table: RunTable) -> None:
        news.sort(key=lambda row: row.group)
        for row in news[:MOST_TOASTS]:
            severity = "information" if row.status in ("success", "stopped") else "warning"
            self.notify(shorten(row.objective, 80), title=_headline(row), severity=severity)
        if news:
            self.bell()
        # What has been answered drops out, and so does an ending once there is fresher news.
        remaining = [row for row in self._announced if _is_unchanged(row, table)]
        if news:
            remaining = [row for row in remaining if row.group != Group.OVER]
        self._set_title(sorted([*news, *remaining], key=lambda row: row.group))

    def _set_title(self, announced: list[RunRow]) -> None:
        """Puts the first announcement in the window's title, or restores the title if there is none."""
        if announced[:1] != self._announced[:1] and self._driver:
            self._driver.write(_RESTORE_TITLE if self._announced else "")
            if announced:
                self._driver.write(f"{_SAVE_TITLE}\x1b]2;goalkeep: {inert_line(_headline(announced[0]))}\a")
        self._announced = announced

    def notify(self, message: str, *, title: str = "", severity: SeverityLevel = "information", **_: Any) -> None:
        """Shows a toast, with its text made inert."""
        super().notify(inert(message), title=inert_line(title), severity=severity, markup=False)

    def get_key_display(self, binding: Binding) -> str:
        return key_label(binding.key)

    def copy_to_clipboard(self, text: str) -> None:
        super().copy_to_clipboard(inert(text))

    async def action_switch_theme(self) -> None:
        self.theme = (LIGHT if self.current_theme.dark else DARK).name
        if not self.readonly:
            await asyncio.to_thread(remember_theme, self.pool.home, self.theme)

    async def action_quit(self) -> None:
        self._set_title([])
        self.exit()


def run_console(home: Home, *, select: str | None = None, readonly: bool = False) -> None:
    console = Console(home, select=select, readonly=readonly)
    gc.freeze()  # or else each full collection walks all that was imported, and a frame comes late
    console.run()
    if any(thread.name == CHANGE_THREAD for thread in threading.enumerate()):
        print("Finishing what you confirmed…", file=sys.stderr)
    if console.return_code:
        sys.exit(console.return_code)
    if message := farewell(console.dashboard.table):
        print(message, file=sys.stderr)


def _is_unchanged(row: RunRow, table: RunTable) -> bool:
    return any(other.id == row.id and other.seq == row.seq for other in table.rows)


def _under_way(table: RunTable) -> list[str]:
    return [row.id for row in table.rows if row.group in (Group.LIVE, Group.QUEUED) and row.tag != "held"]


def farewell(table: RunTable) -> str:
    live = _under_way(table)
    if not live:
        return ""
    going_on = f"{some(live)} {'goes' if len(live) == 1 else 'go'} on"
    return f"{going_on} without the console. `goalkeep` opens it again, and `goalkeep halt` stops everything."


def _headline(row: RunRow) -> str:
    return f"{row.glyph} {row.id} {row.word}" + (f": {row.reason}" if row.reason else "")

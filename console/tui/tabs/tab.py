"""What the tabs share: loading in the background, and only while they are shown."""

from __future__ import annotations

import asyncio
import time

from textual.content import Content

from ....store.log.database import Log
from ....store.log.runs import Run
from ..log_pool import FAULTS, LogPool
from ..styled import BAD, BLANK, Paragraph, line
from ..widgets.scroller import Pager, Scroller


class Tab(Scroller):
    """A view of the selected run. One load runs at a time, and the next one takes up all the changes since."""

    title = ""
    pause_factor = 4.0  # the pause after a load, as a multiple of the time that the load took

    run: Run | None = None
    _fault = ""
    _stale = _busy = False

    def __init__(self, pool: LogPool) -> None:
        super().__init__()
        self.pool = pool

    def clear(self) -> None:
        """Drops what was loaded for the previous run."""
        raise NotImplementedError

    async def load(self, run: Run) -> None:
        raise NotImplementedError

    def remark(self) -> Content:
        """What the bottom of the frame says about this tab."""
        return BLANK

    @property
    def caption(self) -> Content:
        return line((self._fault, BAD)) if self._fault else self.remark()

    @property
    def step(self) -> int | None:
        """The step that it points at, if it points at any."""
        return None

    def show(self, run: Run) -> None:
        before, self.run = self.run, run
        if before is None or before.id != run.id:
            self.restart()
        elif (before.summary.seq, before.status) != (run.summary.seq, run.status):
            self.reload()

    def restart(self) -> None:
        self.top, self.empty, self._fault, self._busy = 0, "Loading…", "", False
        self.clear()
        self.reload()

    def reload(self) -> None:
        self._stale = True
        if not self._busy:
            self._busy = True
            self.run_worker(self._keep_loading, exclusive=True)  # which cancels a load from before a restart

    async def _keep_loading(self) -> None:
        while self._stale and self.run:
            self._stale, began = False, time.monotonic()
            try:
                self._fault = ""
                await self.load(self.run)
            except FAULTS as error:
                self.empty = self._fault = str(error)
                self.moved()
            if self._stale:
                await asyncio.sleep((time.monotonic() - began) * self.pause_factor)
        self._busy = False


class TextTab(Pager, Tab):
    """A tab that shows one text about the run."""

    _source = ""
    _key: object = None

    def read(self, log: Log, run: Run) -> tuple[str, list[Paragraph]]:
        """The text to copy and the paragraphs to show. It is called in a thread."""
        raise NotImplementedError

    def cache_key(self, run: Run) -> object:
        """The text is read again only when this changes."""
        return run.summary.seq, run.status

    @property
    def copyable(self) -> str:
        return self._source or super().copyable

    def clear(self) -> None:
        self._source, self._key = "", None
        self.show_paragraphs([])

    async def load(self, run: Run) -> None:
        if (key := self.cache_key(run)) != self._key:
            self._source, paragraphs = await self.pool.read(self.read, run)
            self._key = key
            self.show_paragraphs(paragraphs)

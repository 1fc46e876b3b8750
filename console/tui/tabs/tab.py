"""What the tabs share: loading in the background, and only while they are shown."""

from __future__ import annotations

import asyncio
import time

from textual.content import Content

from ....store.log.runs import Run
from ..log_pool import FAULTS, LogPool
from ..styled import BAD, BLANK, line
from ..widgets.scroller import Scroller


class Tab(Scroller):
    """One load runs at a time. Changes that come meanwhile are taken up together by the next."""

    title = ""
    rest = 4.0  # a load is followed by a pause of so many times its length

    run: Run | None = None
    _fault = ""
    _stale = _busy = False

    def __init__(self, pool: LogPool) -> None:
        super().__init__()
        self.pool = pool

    def clear(self) -> None:
        """Forgets the run before."""
        raise NotImplementedError

    async def load(self, run: Run) -> None:
        raise NotImplementedError

    def remark(self) -> Content:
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
                await asyncio.sleep((time.monotonic() - began) * self.rest)
        self._busy = False

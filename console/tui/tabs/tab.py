"""What the tabs share: loading in the background, and only while they are shown."""

import asyncio
import time

from textual.content import Content

from ....store.log.database import Log
from ....store.log.runs import Run
from ..log_pool import FAULTS
from ..styled import BLANK, Paragraph
from ..widgets.panes import Pager, Pane


class RunTab(Pane):
    """A view of the selected run. One load runs at a time, and the next one takes up all the changes since."""

    title = ""
    pause_factor = 4.0  # the pause after a load, as a multiple of the time that the load took

    run: Run | None = None
    fault = ""
    is_loading = False  # for the first time since a restart
    _is_stale = False
    _is_busy = False

    def clear(self) -> None:
        """Drops what was loaded for the previous run."""
        raise NotImplementedError

    async def load(self, run: Run) -> None:
        raise NotImplementedError

    def version(self, run: Run) -> object:
        """The tab is loaded again only when this changes."""
        return run.summary.seq, run.status

    def caption(self) -> Content:
        """What the bottom of the frame says about this tab."""
        return BLANK

    @property
    def step(self) -> int | None:
        """The step that it points at, if it points at any."""
        return None

    def show(self, run: Run) -> None:
        before = self.run
        self.run = run
        if before is None or before.id != run.id:
            self.restart()
        elif self.version(before) != self.version(run):
            self.reload()

    def restart(self) -> None:
        self.fault = ""
        self.is_loading = True
        self._is_busy = False
        self.clear()
        self.reload()

    def reload(self) -> None:
        self._is_stale = True
        if not self._is_busy:
            self._is_busy = True
            self.run_worker(self._keep_loading, exclusive=True)  # which cancels a load from before a restart

    async def _keep_loading(self) -> None:
        while self._is_stale and self.run:
            self._is_stale = False
            began = time.monotonic()
            try:
                await self.load(self.run)
                self.fault = ""
            except FAULTS as error:
                self.fault = str(error)
            self.is_loading = False
            self.post_message(self.Changed())
            if self._is_stale:
                await asyncio.sleep((time.monotonic() - began) * self.pause_factor)
        self._is_busy = False


class TextTab(Pager, RunTab):  # pyright: ignore[reportIncompatibleMethodOverride]
    """A tab that shows one text about the run."""

    _source = ""

    def read(self, log: Log, run: Run) -> tuple[str, list[Paragraph]]:
        """The text to copy and the paragraphs to show. It is called in a thread."""
        raise NotImplementedError

    def text_to_copy(self) -> str:
        return self._source or super().text_to_copy()

    def clear(self) -> None:
        self._source = ""
        self.scroll_to(y=0, animate=False, force=True)
        self.show_paragraphs([])

    async def load(self, run: Run) -> None:
        self._source, paragraphs = await self.app.pool.read(self.read, run)
        self.show_paragraphs(paragraphs)

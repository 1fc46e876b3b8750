"""The handover, as `goalkeep handover` writes it."""

import asyncio

from textual.containers import VerticalScroll

from ....store.log.runs import Run
from ...handover.gathering import gather
from ...handover.page import markdown
from ..widgets.panes import MOVE_KEYS
from .tab import RunTab

SETTLE_SECONDS = 0.1  # Markdown is slow to mount, so the runs that the cursor only passes get none


class HandoverTab(VerticalScroll, RunTab):
    BINDINGS = MOVE_KEYS
    title = "Handover"

    _source = ""

    def text_to_copy(self) -> str:
        return self._source

    def watch_has_focus(self, _has_focus: bool) -> None:
        """Nothing here depends on the focus, and Textual would restyle every block."""

    def clear(self) -> None:
        self._source = ""
        self.remove_children()

    async def load(self, run: Run) -> None:
        from ..widgets.markdown import InertMarkdown  # its parser is slow to import, and most visits never need it

        await asyncio.sleep(SETTLE_SECONDS)
        source = await self.app.pool.read(lambda log: markdown(run, gather(log, run)))
        if not self._source:
            self.mount(InertMarkdown(source))
        elif source != self._source:
            await asyncio.shield(self.query(InertMarkdown).last().update(source))
        self._source = source

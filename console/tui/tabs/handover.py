"""The handover, as `goalkeep handover` writes it."""

from __future__ import annotations

from ....store.log.database import Log
from ....store.log.runs import Run
from ...handover.gathering import gather
from ...handover.page import markdown
from ..styled import Paragraph
from ..widgets.scroller import Pager
from .tab import Tab


class HandoverTab(Pager, Tab):
    title = "Handover"

    _text = ""

    @property
    def copyable(self) -> str:
        return self._text

    def clear(self) -> None:
        self._text = ""
        self.show_paragraphs([])

    async def load(self, run: Run) -> None:
        self._text, paragraphs = await self.pool.read(_read_handover, run)
        self.show_paragraphs(paragraphs)


def _read_handover(log: Log, run: Run) -> tuple[str, list[Paragraph]]:
    from ..markdown import paragraphs  # its parser is slow to import, and most visits never need it

    text = markdown(run, gather(log, run))
    return text, paragraphs(text)

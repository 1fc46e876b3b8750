"""The handover, as `goalkeep handover` writes it."""

from __future__ import annotations

from ....store.log.database import Log
from ....store.log.runs import Run
from ...handover.gathering import gather
from ...handover.page import markdown
from ..styled import Paragraph
from .tab import TextTab


class HandoverTab(TextTab):
    title = "Handover"

    def read(self, log: Log, run: Run) -> tuple[str, list[Paragraph]]:
        from ..markdown import paragraphs  # its parser is slow to import, and most visits never need it

        text = markdown(run, gather(log, run))
        return text, paragraphs(text)

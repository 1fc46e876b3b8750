"""The goal in force, and each replan that led to it."""

from __future__ import annotations

from collections.abc import Iterator

from textual.content import Content

from ....store import events as ev
from ....store.goal.file import dump_goal
from ....store.log.database import Log
from ....store.log.runs import Run
from ..highlight import code, patch
from ..styled import HEADING, MUTED, WARNING, Paragraph, dotted, heading, line, prose
from ..widgets.scroller import Pager
from .tab import Tab


class GoalTab(Pager, Tab):
    title = "Goal"

    _version = 0

    @property
    def copyable(self) -> str:
        return dump_goal(self.run.summary.goal) if self.run else ""

    def clear(self) -> None:
        self._version = 0
        self.show_paragraphs([])

    async def load(self, run: Run) -> None:
        if run.summary.version != self._version:
            paragraphs = await self.pool.read(_read_versions, run)
            self._version = run.summary.version
            self.show_paragraphs(paragraphs)

    def remark(self) -> Content:
        return line((f"version {self._version}" if self._version else "", MUTED))


def _read_versions(log: Log, run: Run) -> list[Paragraph]:
    replans = reversed(list(log.read(run.id, only=[ev.Replanned])))
    return [
        *(paragraph for entry in replans for paragraph in _replan(entry)),
        heading(f"Version {run.summary.version}, in force"),
        *code(dump_goal(run.summary.goal), "goal.toml"),
    ]


def _replan(entry: ev.Entry) -> Iterator[Paragraph]:
    event = entry.event
    assert isinstance(event, ev.Replanned)
    when = f"by {event.author} at step {entry.step}, {entry.at.astimezone():%b %d %H:%M}"
    yield Paragraph(dotted((f"Version {entry.version - 1} → {entry.version}", HEADING), (when, MUTED)))
    yield from prose(event.reason, lead=("Reason: ", MUTED))
    for weakening in event.weakenings:
        yield from prose(f"weakened: {weakening}", WARNING, ("▲ ", WARNING))
    yield from patch(event.diff, "goal.toml")
    yield Paragraph()

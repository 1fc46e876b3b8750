"""The goal in force, and each replan that led to it."""

from __future__ import annotations

from collections.abc import Iterator

from ....agent.goals.file import dump_goal
from ....store import events as ev
from ....store.log.database import Log
from ....store.log.runs import Run
from ..highlight import code, patch
from ..styled import HEADING, MUTED, WARNING, Paragraph, dotted, heading, prose
from .tab import TextTab


class GoalTab(TextTab):
    title = "Goal"

    def cache_key(self, run: Run) -> int:
        return run.summary.version

    def read(self, log: Log, run: Run) -> tuple[str, list[Paragraph]]:
        text, replans = dump_goal(run.summary.goal), reversed(list(log.read(run.id, only=[ev.Replanned])))
        history = [paragraph for entry in replans for paragraph in _replan(entry)]
        return text, [*history, heading(f"Version {run.summary.version}, in force"), *code(text, "goal.toml")]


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

"""The goal in force, and each replan that led to it."""

from collections.abc import Iterator

from ....agent.goals.file import dump_goal
from ....store import events as ev
from ....store.log.database import Log
from ....store.log.runs import Run
from ..highlight import code, patch
from ..styled import GAP, HEADING, MUTED, Paragraph, dotted, prose, warning
from .tab import TextTab


class GoalTab(TextTab):
    title = "Goal"

    def version(self, run: Run) -> int:
        return run.summary.version

    def read(self, log: Log, run: Run) -> tuple[str, list[Paragraph]]:
        paragraphs: list[Paragraph] = []
        for entry in reversed(list(log.read(run.id, only=[ev.Replanned]))):
            paragraphs += _replan(entry)
        text = dump_goal(run.summary.goal)
        paragraphs.append(prose(f"Version {run.summary.version}, in force", HEADING))
        return text, paragraphs + code(text, "goal.toml")


def _replan(entry: ev.Entry) -> Iterator[Paragraph]:
    event = entry.event
    assert isinstance(event, ev.Replanned)
    when = f"by {event.author} at step {entry.step}, {entry.at.astimezone():%b %d %H:%M}"
    yield Paragraph(dotted((f"Version {entry.version - 1} → {entry.version}", HEADING), (when, MUTED)))
    yield prose(event.reason, lead=("Reason: ", MUTED))
    for weakening in event.weakenings:
        yield warning(f"weakened: {weakening}")
    yield from patch(event.diff, "goal.toml")
    yield GAP

"""The selected run at a glance."""

from __future__ import annotations

from pathlib import Path

from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.content import Content

from ....store.log.runs import Run
from ...format.labels import agent_name, cost_note
from ...listing.rows import RunRow, Subject
from ..log_pool import LogPool
from ..styled import LIVE, MUTED, WARNING, dotted, line
from ..widgets.frame import Frame
from .budget import BudgetBars
from .evidence import EvidenceList
from .headline import Headline

_LONGEST_PATH = 50


class Overview(Frame):
    def __init__(self, pool: LogPool) -> None:
        super().__init__()
        self.headline, self.evidence, self._budget = Headline(), EvidenceList(pool), BudgetBars()
        self._gauges = Horizontal(self.evidence, self._budget, id="gauges")

    def compose(self) -> ComposeResult:
        yield self.headline
        yield self._gauges

    def show(self, subject: Subject, row: RunRow) -> None:
        self.headline.show(subject, row)
        self._gauges.set_class(not isinstance(subject, Run), "absent")
        if isinstance(subject, Run):
            self.evidence.show(subject)
            self._budget.show(subject)
            summary = subject.summary
            self.label(_title(subject), _place("a scratch copy" if summary.simulated else summary.goal.workspace))
        else:
            self.label(dotted((subject.id, "bold"), ("watch", MUTED)), _place(subject.started.goal.workspace))

    def tick(self) -> None:
        """Redraws the clocks."""
        self.headline.redraw()
        self._budget.tick()


def _title(run: Run) -> Content:
    summary = run.summary
    return dotted(
        (run.id, "bold"),
        (f"goal v{summary.version}, weakened", WARNING) if summary.weakened else (f"goal v{summary.version}", MUTED),
        (agent_name(run), LIVE),
        (summary.sandbox, MUTED) if summary.sandbox != "off" else ("no sandbox", WARNING) if summary.start else None,
        summary.retry_of and (f"retry of {summary.retry_of}", MUTED),
        summary.cycle and (f"cycle of {summary.cycle.watch}", MUTED),
        (f"costs {note}", MUTED) if (note := cost_note(run)) else None,
    )


def _place(workspace: str) -> Content:
    path, home = Path(workspace), Path.home()
    short = f"~/{path.relative_to(home)}" if path.is_relative_to(home) else workspace
    return line((short if len(short) <= _LONGEST_PATH else "…" + short[1 - _LONGEST_PATH :], MUTED))

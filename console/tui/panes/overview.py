"""The selected run at a glance."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.content import Content

from ....store.log.runs import Run
from ....store.text import count
from ...format.labels import agent_name, budget_use, cost_note
from ...format.text import duration
from ...listing.rows import RunRow, Subject
from ..styled import LIVE, MUTED, WARNING, Part, dotted, line
from ..widgets.canvas import Canvas, Frame
from .budget import paint_budget
from .evidence import EvidenceList
from .headline import paint_headline

_LONGEST_PATH = 40


class Overview(Frame):
    most_rows = 2  # for the objective, and for each of several warnings

    def __init__(self) -> None:
        super().__init__()
        self.evidence = EvidenceList()
        self._headline = Canvas(id="headline")
        self._budget = Canvas(id="budget")

    def compose(self) -> ComposeResult:
        yield self._headline
        yield Horizontal(self.evidence, self._budget, id="gauges")

    def show(self, subject: Subject, row: RunRow) -> None:
        self._headline.draw(lambda width: list(paint_headline(subject, row, width, self.most_rows)))
        if isinstance(subject, Run):
            self.evidence.show(subject)
            self._budget.display = subject.summary.ending is None
            self._budget.draw(partial(paint_budget, subject))
            workspace = "a scratch copy" if row.simulated else subject.summary.goal.workspace
            self.label(dotted(*_title(subject)), dotted((_spent(subject), MUTED), _place(workspace)))
        else:
            self.label(dotted((subject.id, "bold"), ("watch", MUTED)), _place(subject.started.goal.workspace))

    def redraw(self) -> None:
        self._headline.redraw()
        self._budget.redraw()


def _title(run: Run) -> Iterator[Part]:
    summary = run.summary
    yield run.id, "bold"
    if summary.weakened:
        yield f"goal v{summary.version}, weakened", WARNING
    else:
        yield f"goal v{summary.version}", MUTED
    yield agent_name(run), LIVE
    if summary.sandbox != "off":
        yield summary.sandbox, MUTED
    elif summary.start:
        yield "no sandbox", WARNING
    if summary.retry_of:
        yield f"retry of {summary.retry_of}", MUTED
    if summary.cycle:
        yield f"cycle of {summary.cycle.watch}", MUTED
    if note := cost_note(run):
        yield f"costs {note}", MUTED


def _spent(run: Run) -> str:
    """Takes the place of the budget's bars once the run has ended."""
    if not run.summary.ending:
        return ""
    cost = " of ".join(budget_use(run)["usd"])
    return f"{cost}, {count(run.spent.steps, 'step')}, {duration(run.spent.minutes * 60)}"


def _place(workspace: str) -> Content:
    if Path(workspace).is_relative_to(Path.home()):
        workspace = f"~/{Path(workspace).relative_to(Path.home())}"
    if len(workspace) > _LONGEST_PATH:
        workspace = "…" + workspace[1 - _LONGEST_PATH :]
    return line((workspace, MUTED))

"""The frame that holds the tabs, or a watch's cycles in their place."""

from __future__ import annotations

from collections.abc import Sequence

from textual.app import ComposeResult
from textual.content import Content
from textual.reactive import var

from ....store.log.runs import Run
from ....store.text import count
from ...format.labels import status_label
from ...listing.rows import RunRow, Subject
from ..log_pool import LogPool
from ..panes.runs import CycleList
from ..styled import MUTED, clickable, dotted, line, status_style
from ..widgets.frame import Frame
from ..widgets.scroller import Scroller
from .cost import CostTab
from .diff import DiffTab
from .goal import GoalTab
from .handover import HandoverTab
from .tab import Tab
from .timeline import Timeline
from .tools import ToolsTab


class TabPane(Frame):
    """The titles of the tabs are in its top border, so that they take no row of a small screen."""

    zoomed = var(False, init=False)

    def __init__(self, pool: LogPool) -> None:
        super().__init__()
        self.timeline, self.diff, self.cycles = Timeline(pool), DiffTab(pool), CycleList()
        self.tabs: list[Tab] = [self.timeline, self.diff]
        self.tabs += [kind(pool) for kind in (CostTab, ToolsTab, GoalTab, HandoverTab)]
        self.tab: Tab = self.timeline
        self._subject: Subject | None = None

    def compose(self) -> ComposeResult:
        for view in (*self.tabs, self.cycles):
            view.display = view is self.timeline
            yield view

    @property
    def view(self) -> Scroller:
        return self.tab if self._subject is None or isinstance(self._subject, Run) else self.cycles

    @property
    def step(self) -> int | None:
        """The step that the operator points at: in this tab, or else in the timeline."""
        run = self.tab.run
        views = [view for view in (self.tab, self.timeline) if run and view.run and view.run.id == run.id]
        return next((view.step for view in views if view.step is not None), None)

    def show(self, subject: Subject, rows: Sequence[RunRow]) -> None:
        self._subject = subject
        if not isinstance(subject, Run):
            self.cycles.show_keeping([item for item in rows if item.watch == subject.id], self.cycles.selected)
        self._present()

    def turn_to(self, title: str) -> None:
        self.tab = next(tab for tab in self.tabs if tab.title == title)
        self._present()

    def turn(self, by: int) -> None:
        self.turn_to(self.tabs[(self.tabs.index(self.tab) + by) % len(self.tabs)].title)

    def on_cost_tab_step_opened(self, message: CostTab.StepOpened) -> None:
        self.turn_to(self.diff.title)
        self.diff.show_step(message.step)

    def watch_zoomed(self) -> None:
        self._label()

    def on_scroller_moved(self) -> None:
        self._label()

    def _present(self) -> None:
        view = self.view
        if not view.display:
            view.display = True
            if self.has_focus_within:
                self.screen.set_focus(view)
            for other in self.children:
                other.display = other is view
        if isinstance(self._subject, Run):
            self.tab.show(self._subject)
        self._label()

    def _label(self) -> None:
        if self.view is self.cycles:
            cycles, idle = count(len(self.cycles.items), "cycle"), sum(row.idle for row in self.cycles.items)
            self.label(line(("Cycles", "bold")), line((f"{cycles}, {idle:,} idle", MUTED)))
        else:
            self.label(dotted(*map(self._title, self.tabs)), dotted(self._run_name(), self.tab.caption))

    def _title(self, tab: Tab) -> Content:
        style = "bold underline $foreground" if tab is self.tab else MUTED
        return clickable((tab.title, style), f"screen.tab('{tab.title}')")

    def _run_name(self) -> Content | None:
        """Names the run while the tab has the whole screen, when nothing else does."""
        run = self.tab.run
        if run is None or not self.zoomed:
            return None
        glyph, word = status_label(run)
        return line((f"{glyph} ", status_style(glyph)), (run.id, "bold $foreground"), (f" {word}", status_style(glyph)))

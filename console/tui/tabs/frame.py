"""The frame that holds the tabs. A new tab is a `RunTab` that is listed here, and a key in keys.py."""

from __future__ import annotations

from textual.app import ComposeResult
from textual.reactive import var
from textual.widgets import Static, TabbedContent, TabPane, Tabs

from ....store.log.runs import Run
from ...listing.rows import RunRow
from ..styled import BLANK, line, status_line
from ..widgets.canvas import Frame
from .cost import CostTab
from .diff import DiffTab
from .goal import GoalTab
from .handover import HandoverTab
from .tab import RunTab
from .timeline import Timeline
from .tools import ToolsTab


class TabFrame(Frame):
    zoomed = var(False, init=False)

    def __init__(self) -> None:
        super().__init__()
        self.content = TabbedContent()
        self.timeline = Timeline()
        self.diff = DiffTab()
        self.tab: RunTab = self.timeline
        self._tabs: list[RunTab] = [self.timeline, self.diff, CostTab(), ToolsTab(), GoalTab(), HandoverTab()]
        self._fault = Static(id="fault")
        self._run_name = BLANK

    def compose(self) -> ComposeResult:
        with self.content:
            for tab in self._tabs:
                with TabPane(tab.title, id=tab.title) as pane:
                    pane.disable_messages(TabPane.Focused)  # one that came late would turn back to its tab
                    if isinstance(tab, CostTab):
                        yield tab.heading
                    yield tab
        yield self._fault

    def on_mount(self) -> None:
        self.query_one(Tabs).can_focus = False

    @property
    def step(self) -> int | None:
        """The step that the operator points at: in this tab, or else in the timeline."""
        shown = self.tab.run
        for tab in (self.tab, self.timeline):
            if shown and tab.run and tab.run.id == shown.id and tab.step is not None:
                return tab.step
        return None

    def show(self, run: Run, row: RunRow) -> None:
        self._run_name = status_line(row)
        self.tab.show(run)
        self.on_pane_changed()

    def turn_to(self, title: str) -> None:
        run = self.tab.run
        self.tab = next(tab for tab in self._tabs if tab.title == title)
        self.content.active = title
        if run:
            self.tab.show(run)
        self.on_pane_changed()

    def turn(self, by: int) -> None:
        place = self._tabs.index(self.tab) + by
        self.turn_to(self._tabs[place % len(self._tabs)].title)

    def action_follow(self) -> None:
        self.timeline.action_scroll_end()

    def watch_zoomed(self) -> None:
        self.on_pane_changed()

    def on_pane_changed(self) -> None:
        """The title names the run while the tab has the whole screen, when nothing else does."""
        self.label(self._run_name if self.zoomed else BLANK, self.tab.caption())
        self._fault.display = bool(self.tab.fault)
        if self.tab.fault:
            self._fault.update(line(self.tab.fault))

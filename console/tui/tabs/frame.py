"""The frame that holds the tabs. A new tab is a `RunTab` that is listed here, and a key in keys.py."""

from textual.app import ComposeResult
from textual.content import Content
from textual.reactive import var
from textual.widgets import Static, Tab, Tabs

from ....store.log.runs import Run
from ...listing.rows import RunRow
from ..styled import BLANK, MUTED, line
from ..widgets.canvas import Frame
from .cost import CostTab
from .diff import DiffTab
from .goal import GoalTab
from .handover import HandoverTab
from .review import ReviewTab
from .tab import RunTab
from .timeline import Timeline
from .tools import ToolsTab


class TabFrame(Frame):
    zoomed = var(False, init=False)

    def __init__(self) -> None:
        super().__init__()
        self.review = ReviewTab()
        self.timeline = Timeline()
        self.diff = DiffTab()
        self.tab: RunTab = self.review
        self._cost = CostTab()
        self._tabs: list[RunTab] = [self.review, self.timeline, self.diff, self._cost]
        self._tabs += [ToolsTab(), GoalTab(), HandoverTab()]
        self._is_chosen = False  # until a person picks a tab, a result opens its review and any other run its timeline
        self._titles = Tabs(*(Tab(tab.title, id=tab.title) for tab in self._tabs))
        self._titles.can_focus = False
        self._fault = Static(id="fault")
        self._run_name = BLANK

    def compose(self) -> ComposeResult:
        self._display_tab()
        yield from (self._titles, self._cost.heading, *self._tabs, self._fault)

    def on_mount(self) -> None:
        self._display_tab()

    @property
    def step(self) -> int | None:
        """The step that the operator points at: in this tab, or else in the timeline."""
        shown = self.tab.run
        for tab in (self.tab, self.timeline):
            if shown and tab.run and tab.run.id == shown.id and tab.step is not None:
                return tab.step
        return None

    def show(self, run: Run, row: RunRow, name: Content) -> None:
        self._run_name = name
        is_being_read = self.tab.has_focus and self.tab.run is not None and self.tab.run.id == run.id
        if not (self._is_chosen or is_being_read):
            self._open(self.review if row.is_result else self.timeline)
        self.tab.show(run)
        self.on_pane_changed()

    def turn_to(self, title: str) -> None:
        run = self.tab.run
        self._is_chosen = True
        self._open(next(tab for tab in self._tabs if tab.title == title))
        if run:
            self.tab.show(run)
        self.on_pane_changed()

    def turn(self, by: int) -> None:
        place = self._tabs.index(self.tab) + by
        self.turn_to(self._tabs[place % len(self._tabs)].title)

    def _open(self, tab: RunTab) -> None:
        if tab is not self.tab:
            self.tab = tab
            self._display_tab()

    def _display_tab(self) -> None:
        if self._titles.is_mounted:  # the first run may be read before that
            self._titles.active = self.tab.title
        self._cost.heading.display = self.tab is self._cost
        for tab in self._tabs:
            tab.display = tab is self.tab

    def on_tabs_tab_activated(self) -> None:
        if self._titles.active != self.tab.title:  # it was clicked
            self.turn_to(self._titles.active)
            self.screen.set_focus(self.tab)

    def on_cost_tab_step_opened(self, message: CostTab.StepOpened) -> None:
        self.turn_to(self.diff.title)
        self.diff.show_step(message.step)
        self.screen.set_focus(self.diff)

    def action_follow(self) -> None:
        self.timeline.action_scroll_end()

    def watch_zoomed(self) -> None:
        self.on_pane_changed()

    def on_pane_changed(self) -> None:
        """The title names the run while the tab has the whole screen, when nothing else does."""
        caption = line(("Loading…", MUTED)) if self.tab.is_loading else self.tab.caption()
        self.label(self._run_name if self.zoomed else BLANK, caption)
        self._fault.display = bool(self.tab.fault)
        if self.tab.fault:
            self._fault.update(line(self.tab.fault))

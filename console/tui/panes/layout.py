"""The runs beside the selected one: which panes show, which has the focus, and the keys that change that."""

from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.content import Content

from ....store.log.watches import Watch
from ....store.text import count
from ...listing.rows import Group, RunRow, RunTable, Subject
from ..log_pool import LogApp
from ..styled import MUTED, dotted, status_line
from ..tabs.frame import TabFrame
from ..widgets.canvas import Frame
from ..widgets.field import FilterBar
from ..widgets.panes import Pane
from .overview import Overview
from .runs import CycleList, RunList

WIDE = 110  # columns from which the runs stand beside the rest
TALL = 30  # rows
FEW_RUNS = 6  # with more in a night, a small screen gives the list the room of the evidence and the budget


class Panes(Horizontal):
    """It sets classes on itself, and console.tcss says what each of them shows or hides."""

    app: LogApp

    def __init__(self) -> None:
        super().__init__()
        self.runs = RunList()
        self.overview = Overview()
        self.tabs = TabFrame()
        self.cycles = CycleList()
        self.filter_bar = FilterBar()
        self.current: Pane = self.runs
        self._zoom_choice: bool | None = None  # None leaves it to the screen's size

    def compose(self) -> ComposeResult:
        yield Frame(self.runs, id="runs")
        yield Vertical(self.overview, self.tabs, Frame(self.cycles, id="cycles"), id="detail")

    @property
    def view(self) -> Pane:
        """The pane below the overview."""
        return self.cycles if self.has_class("watch") else self.tabs.tab

    def show_table(self, table: RunTable) -> None:
        self.runs.show(table.rows)
        self.set_class(len(table.night) > FEW_RUNS and any(row.batch for row in table.night), "crowded")

    def show_subject(self, subject: Subject | None, row: RunRow | None, table: RunTable) -> None:
        was_in_view = self.current is self.view
        self.update_classes({"unselected": subject is None, "watch": isinstance(subject, Watch)})
        if subject is None or row is None:
            return
        self.overview.show(subject, row)
        if isinstance(subject, Watch):
            self.cycles.show([cycle for cycle in table.rows if cycle.watch == subject.id])
        else:
            self.tabs.show(subject, row, self._name_of(row))
        if was_in_view and self.current is not self.view:
            self.enter(self.view)

    def _name_of(self, row: RunRow) -> Content:
        results = self.runs.results
        place = f"result {results.index(row.id) + 1} of {len(results)}" if row.id in results else ""
        return dotted(status_line(row), self.runs.tag_of(row), (place, MUTED), self.runs.project_of(row))

    def enter(self, pane: Pane) -> None:
        self.current = pane
        self.update_layout()
        self.screen.set_focus(pane, scroll_visible=False)

    def update_layout(self) -> None:
        narrow = self.app.size.width < WIDE
        short = self.app.size.height < TALL
        if self.current is not self.view:
            self._zoom_choice = None
        zoomed = self._zoom_choice
        if zoomed is None:
            needs_room = self.current is self.tabs.tab and self.current is not self.tabs.timeline
            zoomed = narrow and short and needs_room
        in_runs = narrow and self.current is self.runs
        self.update_classes({"narrow": narrow, "short": short, "in-runs": in_runs, "zoomed": zoomed})
        self.tabs.zoomed = zoomed
        self.runs.item_height = 1 if narrow else 2
        self.overview.most_rows = 1 if short else 2
        self.overview.redraw()

    def on_descendant_focus(self) -> None:
        focused = self.screen.focused
        if isinstance(focused, Pane) and focused is not self.current:
            self.current = focused
            self.update_layout()

    def action_pane(self, by: int) -> None:
        panes: list[Pane] = [self.runs, self.overview.evidence, self.view]
        if self.has_class("watch"):
            panes.remove(self.overview.evidence)
        if self.has_class("unselected") or self.current not in panes:
            self.enter(self.runs)
        else:
            self.enter(panes[(panes.index(self.current) + by) % len(panes)])

    def action_tab(self, title: str) -> None:
        self.tabs.turn_to(title)
        self.enter(self.view)

    def action_turn(self, by: int) -> None:
        self.tabs.turn(by)
        if self.current is not self.runs or self.has_class("narrow"):
            self.enter(self.view)

    def action_zoom(self) -> None:
        self._zoom_choice = not self.tabs.zoomed
        self.enter(self.view)

    def action_bookkeeping(self) -> None:
        self.action_tab(self.tabs.timeline.title)
        self.tabs.timeline.toggle_bookkeeping()

    def action_filter(self) -> None:
        if self.current is self.tabs.timeline:
            self.filter_bar.open(self.current, "events by any text in them")
        elif self.runs.rows:
            self.enter(self.runs)
            self.filter_bar.open(self.runs, "runs by id, status or goal")

    def action_back(self) -> None:
        if self.current.filter_text:
            self.current.search("")
        elif self._zoom_choice:
            self.action_zoom()
        else:
            self.enter(self.runs)

    def action_copy(self) -> None:
        if text := self.current.text_to_copy():
            self.app.copy_to_clipboard(text)
            self.notify(f"Copied {count(len(text), 'character')}.")
        else:
            self.notify("There is nothing here to copy.")

    def action_next_waiting(self) -> None:
        waiting = [row.id for row in self.runs.rows if row.group == Group.NEEDS_YOU]
        place = waiting.index(self.runs.selected) + 1 if self.runs.selected in waiting else 0
        self.runs.select(waiting[place % len(waiting)])
        self.enter(self.runs)

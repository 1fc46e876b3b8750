"""The main screen: the runs on the left, and the selected one on the right."""

from __future__ import annotations

from contextlib import suppress

from textual.app import App, ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical
from textual.screen import Screen

from ...store.log.runs import Run
from ...store.text import count
from ..listing.index import read_subject
from ..listing.rows import Group, RunRow, RunTable, Subject
from .dialogs.spend import spend_dialog
from .help import footer_keys, help_dialog, palette
from .keys import IN_THE_FOOTER, KEYS
from .log_pool import FAULTS, LogPool
from .panes.overview import Overview
from .panes.runs import RunList, RunRowList
from .panes.top_bar import TopBar
from .panes.welcome import SMALLEST, TooSmall, Welcome
from .selection import Drafts, Selection
from .styled import MUTED, WARNING, line
from .tabs.pane import TabPane
from .widgets.filter_bar import FilterBar
from .widgets.footer import KeyFooter
from .widgets.frame import Frame
from .widgets.scroller import Scroller

SIDE_BY_SIDE = 110  # columns
TALL = 30  # rows
FEW_RUNS = 6  # with more in a night, a small screen gives the list the room of the evidence and the budget


class Dashboard(Screen[None], inherit_bindings=False):
    app: App[None]
    # With priority, a key has taken effect before the next is routed, so a burst of typing lands where it should.
    # The footer shows the first kind of binding while its key applies. The second kind can say why a key does not.
    BINDINGS = [
        *(
            Binding(KEYS[name].keys, f"offer('{name}')", name, priority=True)
            for name in (*IN_THE_FOOTER, "help", "quit")
        ),
        *(Binding(key.keys, f"press('{name}')", priority=True) for name, key in KEYS.items()),
    ]
    AUTO_FOCUS = ""

    def __init__(self, pool: LogPool, *, readonly: bool) -> None:
        super().__init__(classes="loading in-runs")
        self.pool, self.readonly = pool, readonly
        self.table = RunTable()
        self.subject: Subject | None = None
        self.runs, self.overview, self.tabs = RunList(), Overview(pool), TabPane(pool)
        self._top_bar, self._welcome = TopBar(readonly=readonly), Welcome()
        self._runs_frame, self._filter = Frame(self.runs, id="runs"), FilterBar()
        self._drafts: Drafts = {}
        self._offered: list[str] = []  # the names of the keys in the footer
        self._shown: RunRow | None = None  # the row from which `subject` was read
        self._pane: Scroller = self.runs
        self._zoomed: bool | None = None  # None leaves it to the screen's size

    def compose(self) -> ComposeResult:
        yield self._top_bar
        yield Horizontal(self._runs_frame, Vertical(self.overview, self.tabs, id="detail"), id="panes")
        yield self._welcome
        yield KeyFooter()
        yield self._filter
        yield TooSmall()

    @property
    def selection(self) -> Selection:
        return Selection(
            self.pool,
            self.table,
            self._shown,
            self.subject,
            self.tabs.step,
            self._drafts,
            self.readonly,
            self.app.push_screen,
        )

    # Keeping up with the log

    async def show(self, table: RunTable, select: str | None = None) -> None:
        if self._shown and self.subject is None:  # it could not be read: try again
            self._shown = None
        elif table == self.table and not select and not self.has_class("loading"):
            return
        self.table = table
        self._top_bar.show(table)
        self.runs.show(table.rows)
        if select:
            self.runs.select(select)
        await self._show_selected()
        self._welcome.show(unreadable=table.unreadable)
        self.set_class(len(table.night) > FEW_RUNS and any(row.batch for row in table.night), "crowded")
        self.set_class(not table.rows, "empty").remove_class("loading")
        if self.focused is None and table.rows:
            self._enter(self._pane)

    def on_mount(self) -> None:
        self.set_interval(1, self._tick)

    def _tick(self) -> None:
        if self._shown and self._shown.group == Group.LIVE:
            self.overview.tick()

    async def _show_selected(self) -> None:
        """Reads the selected run again only if its row has changed."""
        while (row := self.runs.current) != self._shown:
            subject = None
            with suppress(*FAULTS):  # the next refresh of the table says what is wrong with it
                subject = await self.pool.read(read_subject, row.id) if row else None
            if self.runs.selected == (row and row.id):
                self._shown, self.subject = row, subject
        if self.subject and self._shown:
            self.overview.show(self.subject, self._shown)
            self.tabs.show(self.subject, self.table.rows)
        self.set_class(self.subject is None, "unselected")
        self._update_footer()

    def _update_footer(self) -> None:
        if (offered := footer_keys(self.selection, self.app.size.width)) != self._offered:
            self._offered = offered
            self.refresh_bindings()

    def on_scroller_moved(self) -> None:
        runs = self.runs
        filter_text = (f" /{runs.filter_text}", WARNING) if runs.filter_text else ""
        place = f"{runs.cursor + 1:,} of {len(runs.items):,}" if runs.items else ""
        self._runs_frame.label(line(("Runs", "bold"), filter_text), line((place, MUTED)))
        if runs.selected != (self._shown and self._shown.id):
            self.run_worker(self._show_selected, group="select", exclusive=True)

    # Which panes show

    def on_resize(self) -> None:
        self._arrange()
        self._update_footer()

    def on_descendant_focus(self) -> None:
        self.set_class(self.focused is self._filter, "filtering")
        if isinstance(self.focused, Scroller):
            self._pane = self.focused
            self._arrange()

    def _enter(self, pane: Scroller) -> None:
        self._pane = pane
        self._arrange()
        self.set_focus(pane, scroll_visible=False)

    def _arrange(self) -> None:
        width, height = self.app.size
        narrow, short, in_tab = width < SIDE_BY_SIDE, height < TALL, self._pane.parent is self.tabs
        if not in_tab:
            self._zoomed = None
        wants_room = narrow and short and self._pane not in (self.tabs.timeline, self.tabs.cycles)
        self.tabs.zoomed = in_tab and (wants_room if self._zoomed is None else self._zoomed)
        self.update_classes(
            {
                "tiny": width < SMALLEST[0] or height < SMALLEST[1],
                "narrow": narrow,
                "short": short,
                "in-runs": self._pane is self.runs,
                "zoomed": self.tabs.zoomed,
            }
        )
        self.runs.item_height, self.overview.headline.most_rows = 1 if narrow else 2, 1 if short else 2
        self.runs.redraw()
        self.overview.headline.redraw()

    # Actions

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self.focused is not self._filter and (action != "offer" or parameters[0] in self._offered)

    async def action_press(self, name: str) -> None:
        key = KEYS[name]
        if self.has_class("tiny") and name != "quit":
            return  # a dialog could not show what it asks about
        await self._show_selected()  # the cursor may have moved with the key before
        if why := key.why_not(self.selection):
            self.notify(why, title=f"Cannot {name}" if key.changes else "", severity="warning")
        elif isinstance(key.does, str):
            await self.run_action(key.does)
        elif self.is_active:
            await self.app.push_screen(key.does(self.selection))

    action_offer = action_press

    def on_run_row_list_opened(self, message: RunRowList.Opened) -> None:
        self.run_worker(self.open(message.name))

    async def open(self, name: str) -> None:
        if name != self.runs.selected:
            self.runs.select(name)
        await self._show_selected()
        self._enter(self.tabs.view)

    def action_pane(self, by: int) -> None:
        evidence = [self.overview.evidence] if isinstance(self.subject, Run) else []
        panes: list[Scroller] = [self.runs, *evidence, *([self.tabs.view] if self.subject else [])]
        self._enter(panes[(panes.index(self._pane) + by) % len(panes)] if self._pane in panes else self.runs)

    def action_tab(self, title: str) -> None:
        self.tabs.turn_to(title)
        self._enter(self.tabs.view)

    def action_turn(self, by: int) -> None:
        self.tabs.turn(by)
        if self._pane is not self.runs or self.has_class("narrow"):
            self._enter(self.tabs.view)

    def action_zoom(self) -> None:
        self._zoomed = not self.tabs.zoomed
        self._enter(self.tabs.view)

    def action_follow(self) -> None:
        self.tabs.timeline.action_last()

    def action_bookkeeping(self) -> None:
        self.action_tab(self.tabs.timeline.title)
        self.tabs.timeline.toggle_bookkeeping()

    def action_filter(self) -> None:
        if self._pane is self.tabs.timeline:
            self._filter.open(self.tabs.timeline, "events by any text in them")
        elif self.table.rows:
            self._enter(self.runs)
            self._filter.open(self.runs, "runs by id, status or goal")

    def action_back(self) -> None:
        if self._pane is self.tabs.timeline and self.tabs.timeline.filter_text:
            self.tabs.timeline.search("")
        elif self._zoomed:
            self.action_zoom()
        elif self._pane is self.runs:
            self.runs.search("")
        else:
            self._enter(self.runs)

    def action_copy(self) -> None:
        if text := self._pane.copyable:
            self.app.copy_to_clipboard(text)
        self.notify(f"Copied {count(len(text), 'character')}." if text else "There is nothing here to copy.")

    def action_next_waiting(self) -> None:
        waiting = [row.id for row in self.table.group(Group.NEEDS_YOU)]
        place = waiting.index(self.runs.selected) + 1 if self.runs.selected in waiting else 0
        self.runs.select(waiting[place % len(waiting)])
        self._enter(self.runs)

    def action_spend(self) -> None:
        self.app.push_screen(spend_dialog(self.table))

    def action_help(self) -> None:
        self.app.push_screen(help_dialog())

    async def action_palette(self) -> None:
        await self.app.push_screen(palette(self.selection, self.action_press, self.open))

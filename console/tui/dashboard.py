"""The main screen. It keeps the selection up to date with the log, and hands each key to its action."""

from contextlib import suppress
from functools import partial

from textual.app import ComposeResult
from textual.binding import Binding
from textual.screen import Screen
from textual.widgets import Static

from ..listing.index import read_subject
from ..listing.rows import Group, RunRow, RunTable, Subject
from .help import footer_keys, help_dialog, palette
from .keys import CHANGES, IN_THE_FOOTER, KEYS
from .log_pool import FAULTS, LogApp
from .panes.layout import Panes
from .panes.runs import RunList
from .panes.top_bar import paint_top_bar
from .selection import Selection
from .widgets.canvas import Canvas
from .widgets.footer import KeyFooter

LEAST_WIDTH = 60
LEAST_HEIGHT = 18
_WELCOME = """\
[b]No runs yet.[/] One that starts anywhere shows up here.

[b $primary]n[/]                          [$muted]start a demo or a goal[/]
[$primary]goalkeep demo night[/]        [$muted]a night's queue, no key needed[/]
[$primary]goalkeep init "OBJECTIVE"[/]  [$muted]write a goal for your project[/]"""
_UNREADABLE = "[b]The log cannot be read.[/]\n\n[$muted]The console keeps trying. q quits.[/]"


class Dashboard(Screen[None], inherit_bindings=False):
    app: LogApp
    # With priority, a key has taken effect before the next is routed, so fast typing lands where it should.
    # The footer shows an `offer` while its key applies. A `press` can say why its key does not.
    BINDINGS = [
        *(
            Binding(KEYS[name].keys, f"offer('{name}')", name, priority=True)
            for name in (*IN_THE_FOOTER, "help", "quit")
        ),
        *(Binding(key.keys, f"press('{name}')", priority=True) for name, key in KEYS.items()),
    ]
    AUTO_FOCUS = ""

    def __init__(self) -> None:
        super().__init__(classes="loading")
        self.table = RunTable()
        self.row: RunRow | None = None
        self.subject: Subject | None = None  # as it was read for `row`
        self.panes = Panes()
        self._top_bar = Canvas(id="top-bar")
        self._welcome = Static(id="welcome")
        self._too_small = Static(id="too-small")
        self._offered: list[str] = []  # the names of the keys in the footer

    def compose(self) -> ComposeResult:
        yield from (self._top_bar, self.panes, self._welcome, self._too_small, KeyFooter(), self.panes.filter_bar)

    @property
    def selection(self) -> Selection:
        runs = self.panes.runs
        return Selection(self.app, self.table, self.row, self.subject, self.panes.tabs.step, runs.marked, runs.results)

    async def show(self, table: RunTable, select: str | None = None) -> None:
        if self.row and self.subject is None:  # it could not be read, so try again
            self.row = None
        elif table == self.table and not select and not self.has_class("loading"):
            return
        self.table = table
        self._welcome.update(_UNREADABLE if table.unreadable else _WELCOME, layout=False)
        self.panes.show_table(table)
        if select:
            self.panes.runs.select(select)
        await self._show_selected()
        self.update_classes({"empty": not table.rows, "loading": False})
        if self.focused is None and table.rows:
            self.panes.enter(self.panes.current)

    async def open(self, name: str) -> None:
        """Selects a run or a watch, and goes into its tab."""
        if name != self.panes.runs.selected:
            self.panes.runs.select(name)
        await self._show_selected()
        self.panes.enter(self.panes.view)

    async def _show_selected(self) -> None:
        """Reads the selected run again only if its row has changed."""
        runs = self.panes.runs
        while (row := runs.current) != self.row:
            subject = None
            with suppress(*FAULTS):  # the next refresh of the table says what is wrong with it
                subject = row and await self.app.pool.read(read_subject, row.id)
            if runs.selected == (row and row.id):
                self.row = row
                self.subject = subject
        self.panes.show_subject(self.subject, self.row, self.table)
        self._top_bar.draw(partial(paint_top_bar, self.table, len(runs.marked), self.app.readonly))
        self._update_footer()

    def _update_footer(self) -> None:
        offered = footer_keys(self.selection, self.app.size.width)
        if offered != self._offered:
            self._offered = offered
            self.refresh_bindings()

    def on_mount(self) -> None:
        self.set_interval(1, self._tick)

    def _tick(self) -> None:
        if self.row and self.row.group == Group.LIVE:
            self.panes.overview.redraw()  # it has clocks

    def on_pane_changed(self) -> None:
        if self.panes.runs.selected != (self.row and self.row.id):
            self.run_worker(self._show_selected, group="select", exclusive=True)

    def on_run_list_opened(self, message: RunList.Opened) -> None:
        self.run_worker(self.open(message.run))

    def on_resize(self) -> None:
        width, height = self.app.size
        self.set_class(width < LEAST_WIDTH or height < LEAST_HEIGHT, "tiny")
        needs = f"goalkeep needs {LEAST_WIDTH}×{LEAST_HEIGHT}"
        advice = "q quits, and `goalkeep ls` lists the runs"
        self._too_small.update(f"The terminal is too small: {width}×{height}, and {needs}. {advice}.")
        self.panes.update_layout()
        self._update_footer()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if self.focused is self.panes.filter_bar:
            return False
        return action != "offer" or parameters[0] in self._offered

    async def action_press(self, name: str) -> None:
        key = KEYS[name]
        if self.has_class("tiny") and name != "quit":
            return  # a dialog could not show what it asks about
        await self._show_selected()  # the cursor may have moved with the key before
        if why := key.why_not(self.selection):
            self.notify(why, title=f"Cannot {name}" if key in CHANGES else "", severity="warning")
        elif isinstance(key.does, str):
            await self.app.run_action(key.does, self.panes)
        elif self.is_active:
            await self.app.push_screen(key.does.load()(self.selection))

    action_offer = action_press

    async def action_result(self, by: int) -> None:
        """Opens the next result that waits for a person, or the one before. One that is out of sight comes first."""
        runs = self.panes.runs
        is_out_of_sight = self.panes.has_class("in-runs") and runs.selected in runs.results
        name = runs.selected if is_out_of_sight else runs.neighbour(by)
        if name:
            runs.move([row.id for row in runs.items].index(name) - runs.cursor)  # which keeps a filter
            await self.open(name)
        else:
            self.notify(f"That is the {'last' if by > 0 else 'first'} result.")

    async def action_mark(self) -> None:
        self.panes.runs.toggle_mark()
        await self._show_selected()

    def action_help(self) -> None:
        self.app.push_screen(help_dialog())

    async def action_palette(self) -> None:
        await self.app.push_screen(palette(self.selection, self.action_press, self.open))

"""Editing a goal, in place or in $EDITOR. It changes nothing: it only leads to the review of a replan."""

import re
from pathlib import Path

import click
from rich.text import Text
from textual.app import App, ComposeResult, SuspendNotSupported
from textual.binding import Binding
from textual.widgets import TextArea, text_area

from ....agent.control import caps, replanning
from ....agent.goals.file import dump_goal, parse_goal
from ....store.goal.contract import Goal
from ....store.log.database import Log
from ....store.log.runs import Run, get_run
from ...format.text import inert_in_place
from ..log_pool import FAULTS
from ..selection import Selection
from ..styled import WARNING
from .dialog import Dialog
from .replan import review


class GoalText(TextArea):
    app: App[None]

    def get_line(self, line_index: int) -> Text:
        theme = self.app.current_theme
        text = Text(inert_in_place(self.document[line_index]), end="", no_wrap=True)
        text.highlight_regex(r"^[\w.-]+(?=\s*=)", theme.primary)
        text.highlight_regex(r"^\[.*\]$", f"bold {theme.secondary}")
        return text


class GoalEditor(Dialog[None]):
    BINDINGS = [
        Binding("ctrl+s", "review", "see the diff"),
        Binding("ctrl+o", "edit_outside", "open in $EDITOR"),
        Binding("escape", "close", "close, keeping the draft"),
    ]

    def __init__(self, selection: Selection) -> None:
        run = selection.run
        super().__init__(f"Edit the goal of run {run.id}, version {run.summary.version}", wide=True)
        self._run = run
        self._draft_key = (run.id, run.summary.version)
        self._original = dump_goal(run.summary.goal)
        text = selection.app.drafts.get(self._draft_key, self._original)
        self._area = GoalText(text, show_line_numbers=True, compact=True)
        self._area.cursor_blink = False

    def contents(self) -> ComposeResult:
        yield self._area

    def on_mount(self) -> None:
        self.set_focus(self._area)
        if self._area.text != self._original:
            self.say("This is your draft from before. It is not in force.", WARNING)
        elif cap := caps.spent_cap(self._run):
            self._select_amount(cap)

    def on_unmount(self) -> None:
        self.app.drafts[self._draft_key] = self._area.text

    def _select_amount(self, cap: str) -> None:
        """Selects a cap's amount, so that typing a number replaces it."""
        rows = self._area.text.split("\n")
        names = [row.partition(" = ")[0] for row in rows]
        row = names.index(cap, names.index("[budget]"))
        self._area.selection = text_area.Selection((row, len(f"{cap} = ")), (row, len(rows[row])))
        self.call_after_refresh(self._area.scroll_cursor_visible, center=True)
        self.say(f"The {cap} cap is spent. Type a larger one.", WARNING)

    async def action_review(self) -> None:
        try:
            goal = await self.app.pool.read(_validated, self._run, self._area.text)
        except FAULTS as error:
            self.say(str(error))
            # Before Python 3.14, tomllib gives the line only in its message.
            place = re.search(r"\(at line (\d+),", str(error.__cause__))
            if place:
                self._area.move_cursor((int(place[1]) - 1, 0))
            return
        self.say("")
        self.app.push_screen(review(self._run, goal), self._reviewed)

    def _reviewed(self, replanned: bool | None) -> None:
        if replanned:
            self.call_later(self.action_close)

    async def action_edit_outside(self) -> None:
        edited = None
        fault = ""
        try:
            with self.app.suspend():
                try:  # suspend() would not give the terminal back after an exception
                    edited = click.edit(self._area.text, extension=".toml", require_save=False)
                except (click.ClickException, OSError, UnicodeDecodeError, KeyboardInterrupt) as error:
                    fault = str(error) or "interrupted"
        except SuspendNotSupported:
            fault = "this terminal cannot be handed over"
        if edited is None:
            self.say(f"The editor failed ({fault}). The draft is as it was. $VISUAL or $EDITOR names the editor.")
        else:
            self._area.replace(edited, (0, 0), self._area.document.end)
            await self.action_review()


def _validated(log: Log, run: Run, text: str) -> Goal:
    goal = parse_goal(text, Path(run.summary.goal.workspace))
    replanning.check_replan(log, get_run(log, run.id), goal)
    return goal

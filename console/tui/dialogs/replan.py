"""Changing a goal. The only way out that changes anything leads past the diff and a reason."""

from __future__ import annotations

import re
from pathlib import Path

import click
from msgspec.structs import replace
from rich.text import Text
from textual.app import App, ComposeResult, SuspendNotSupported
from textual.binding import Binding
from textual.widgets import TextArea
from textual.widgets.text_area import Selection

from ....agent.budget import shares_used
from ....agent.control import answers
from ....store.goal import CAPS, Goal
from ....store.goal_file import dump_goal, parse_goal
from ....store.log import Log
from ....store.replan import goal_diff, weakenings
from ....store.runs import Run, get_run
from ...text import inert_in_place
from ..desk import FAULTS, Desk
from ..highlight import patch
from ..ink import GOOD, WARNING, Passage, prose
from ..scene import Scene
from ..widgets.hints import Hint
from .confirm import Confirm, Done, Note
from .dialog import Dialog


class GoalText(TextArea):
    app: App[None]

    def get_line(self, line_index: int) -> Text:
        text, theme = Text(inert_in_place(self.document[line_index]), end="", no_wrap=True), self.app.current_theme
        text.highlight_regex(r"^[\w.-]+(?=\s*=)", theme.primary)
        text.highlight_regex(r"^\[.*\]$", f"bold {theme.secondary}")
        return text


class GoalEditor(Dialog[None]):
    BINDINGS = [Binding("ctrl+s", "review", priority=True), Binding("ctrl+o", "edit_outside", priority=True)]

    def __init__(self, scene: Scene) -> None:
        run = scene.run
        super().__init__(f"Edit the goal of run {run.id}, version {run.summary.version}", classes="editor")
        self._desk, self._run, self._drafts = scene.desk, run, scene.drafts
        self._key, self._original = (run.id, run.summary.version), dump_goal(run.summary.goal)
        self._area = GoalText(self._drafts.get(self._key, self._original), show_line_numbers=True, compact=True)
        self._area.cursor_blink = False

    def contents(self) -> ComposeResult:
        yield self._area

    def offered(self) -> list[Hint]:
        return [
            Hint("ctrl+s", "see the diff", "screen.review"),
            Hint("ctrl+o", "open in $EDITOR", "screen.edit_outside"),
            Hint("Esc", "close, keeping the draft", "screen.close"),
        ]

    def on_mount(self) -> None:
        if self._area.text != self._original:
            self.say("This is your draft from before. It is not in force.", WARNING)
        elif cap := spent_cap(self._run):
            self._select_amount(cap)

    def on_unmount(self) -> None:
        self._drafts[self._key] = self._area.text

    def _select_amount(self, cap: str) -> None:
        """So that typing a number raises the cap."""
        rows = self._area.text.split("\n")
        row = next(n for n in range(rows.index("[budget]"), len(rows)) if rows[n].startswith(f"{cap} = "))
        self._area.selection = Selection((row, len(f"{cap} = ")), (row, len(rows[row])))
        self.call_after_refresh(self._area.scroll_cursor_visible, center=True)
        self.say(f"The {cap} cap is spent. Type a larger one.", WARNING)

    async def action_review(self) -> None:
        try:
            goal = await self._desk.read(_validated, self._run, self._area.text)
        except FAULTS as error:
            self.say(str(error))
            if place := re.search(r"\bline (\d+)", str(error)):
                self._area.move_cursor((int(place[1]) - 1, 0))
            return
        self.say("")
        self.app.push_screen(_review(self._desk, self._run, goal), self._reviewed)

    def _reviewed(self, replanned: bool | None) -> None:
        if replanned:
            self.call_later(self.action_close)

    async def action_edit_outside(self) -> None:
        edited, fault = None, ""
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


def raise_cap(scene: Scene) -> Confirm:
    """Straight to the diff, with the spent cap doubled."""
    run, cap = scene.run, spent_cap(scene.run)
    assert cap
    goal = run.summary.goal
    allowed = getattr(goal.budget, cap)
    doubled = 2 * max(allowed, type(allowed)(round(getattr(run.spent, cap), 2)))
    return _review(scene.desk, run, replace(goal, budget=replace(goal.budget, **{cap: doubled})))


def spent_cap(run: Run) -> str | None:
    ending = run.summary.ending
    return ending.reason if ending and ending.status == "budget" and ending.reason in CAPS else None


def _validated(log: Log, run: Run, text: str) -> Goal:
    goal = parse_goal(text, Path(run.summary.goal.workspace))
    answers.check_replan(log, get_run(log, run.id), goal)
    return goal


def _review(desk: Desk, run: Run, goal: Goal) -> Confirm:
    old, version = run.summary.goal, run.summary.version

    def deed(log: Log, reason: str) -> Done:
        answers.replan(log, run.id, goal, reason=reason, version=version)
        return Done(f"The goal is now version {version + 1}, and run {run.id} goes on under it.")

    only_more_room = spent_cap(run) and replace(goal, budget=old.budget) == old
    note = Note("Why does the goal change? (needed)", "It needs more room" if only_more_room else "", first=True)
    body = desk.read(lambda _: [*_consequences(run, goal), Passage(), *patch(goal_diff(old, goal), "goal.toml")])
    return Confirm(desk, f"Replan run {run.id} to version {version + 1}?", body, "replan", deed, note)


def _consequences(run: Run, goal: Goal) -> list[Passage]:
    used, weaker = shares_used(replace(run.summary, goal=goal), run.spent), weakenings(run.summary.goal, goal)
    warnings = [
        *(f"This weakens the goal: {how}" for how in weaker),
        *(f"The {cap} cap is already spent, so the worker gets no further step." for cap in used if used[cap] >= 1),
        *(["The pending request lapses."] if run.summary.pending else []),
    ]
    sound = [] if weaker else prose("This does not weaken the goal.", GOOD, ("✔ ", GOOD))
    return [*sound, *(row for warning in warnings for row in prose(warning, f"bold {WARNING}", ("▲ ", WARNING)))]

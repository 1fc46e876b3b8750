"""What replaces the panes when there is nothing to show, or no room to show it."""

from __future__ import annotations

from textual.app import App
from textual.content import Content
from textual.widgets import Static

SMALLEST = 60, 18  # columns and rows
_WELCOME = """\
[b]No runs yet.[/] One that starts anywhere shows up here.

[b $primary]n[/]                          [$muted]start a demo or a goal[/]
[$primary]goalkeep demo night[/]        [$muted]a night's queue, no key needed[/]
[$primary]goalkeep init "OBJECTIVE"[/]  [$muted]write a goal for your project[/]"""
_UNREADABLE = "[b]The log cannot be read.[/]\n\n[$muted]The console keeps trying. q quits.[/]"


class Welcome(Static):
    def show(self, *, unreadable: bool) -> None:
        self.update(_UNREADABLE if unreadable else _WELCOME, layout=False)


class TooSmall(Static):
    app: App[None]

    def render(self) -> Content:
        (columns, rows), (width, height) = SMALLEST, self.app.size
        return Content(f"The terminal is too small: {width}×{height}, and goalkeep needs {columns}×{rows}. q quits.")

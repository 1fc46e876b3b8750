"""The console."""

from __future__ import annotations

from textual.app import App, ComposeResult
from textual.widgets import Static

from ...store.log import Log
from ...store.runs import list_runs
from ...store.settings import Home
from ..text import inert_line


class Console(App[None]):
    BINDINGS = [("q", "quit")]

    def __init__(self, home: Home) -> None:
        super().__init__()
        self.home = home

    def compose(self) -> ComposeResult:
        lines = [f"{run.id} {run.status} {inert_line(run.summary.goal.objective)}" for run in list_runs(Log(self.home))]
        yield Static("\n".join(lines) or "No runs yet.", markup=False)


def run_console(home: Home, *, select: str | None = None, readonly: bool = False) -> None:
    Console(home).run()

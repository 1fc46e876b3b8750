"""Every key of the dashboard. The bindings, the footer, the help and the palette all come from this table."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from textual.screen import Screen

from ...agent.control import answers
from ...store import events as ev
from ...store.log.runs import Run
from ...store.log.watches import Watch
from .dialogs import questions
from .dialogs.replan import edit_goal, raise_cap, spent_cap
from .dialogs.start import Starter
from .scene import Scene

Obstacle = Callable[[Scene], str | None]

_SHOWN_AS = {
    "slash": "/",
    "question_mark": "?",
    "colon": ":",
    "left_square_bracket": "[",
    "right_square_bracket": "]",
    "escape": "Esc",
    "tab": "Tab",
    "shift+tab": "⇧Tab",
    "left": "←",
    "right": "→",
}


class Action(NamedTuple):
    keys: str
    name: str
    about: str
    does: str | Callable[[Scene], Screen[Any]]  # an action of the dashboard, or the dialog that leads to a change
    obstacle: Obstacle = lambda _: None
    command: str = ""  # that does the same outside the console

    @property
    def shown_keys(self) -> list[str]:
        return [_SHOWN_AS.get(key, key) for key in self.keys.split(",")]

    @property
    def changes(self) -> bool:
        return not isinstance(self.does, str)

    def why_not(self, scene: Scene) -> str | None:
        return "The console is read-only." if self.changes and scene.readonly else self.obstacle(scene)


def _for_a_run(why_not: Callable[[Run], str | None] = lambda _: None) -> Obstacle:
    def obstacle(scene: Scene) -> str | None:
        if isinstance(scene.subject, Watch):
            return "This is a watch. Open one of its cycles first."
        return why_not(scene.subject) if scene.subject else "No run is selected."

    return obstacle


def _cannot_stop(scene: Scene) -> str | None:
    if isinstance(scene.subject, Watch):
        return "The watch has already ended." if isinstance(scene.subject.latest, ev.WatchEnded) else None
    return _for_a_run(lambda run: run.summary.ending and "The run is not live.")(scene)


def _cannot_start(scene: Scene) -> str | None:
    return "goalkeep is halted. H lifts that." if scene.board.halted else None


def _nothing_pending(run: Run) -> str | None:
    return None if run.summary.pending else "The run has asked for nothing."


def _cannot_resume(run: Run) -> str | None:
    why = answers.why_not_resume(run)
    if why and run.summary.pending:
        return "The run waits for an answer: a approves, d denies."
    return f"Its {cap} cap is spent: b doubles it, e edits it." if (cap := spent_cap(run)) else why


def _no_cap_spent(run: Run) -> str | None:
    return None if spent_cap(run) else "No cap has run out. e edits the budget."


def _still_live(run: Run) -> str | None:
    return "The run is live. s stops it." if run.status == "running" else None


_A_RUN = _for_a_run()

# fmt: off
CHANGES = (
    Action("a", "approve", "Grant what the run asks, once", questions.approve, _for_a_run(_nothing_pending), "approve"),
    Action("d", "deny", "Refuse it, with a note to go on", questions.deny, _for_a_run(_nothing_pending), "deny"),
    Action("s", "stop", "Stop the run, or end the watch", questions.stop, _cannot_stop, "stop"),
    Action("r", "resume", "Go on, with a hint or an answer", questions.resume, _for_a_run(_cannot_resume), "resume"),
    Action("b", "raise cap", "Double the cap that ran out", raise_cap, _for_a_run(_no_cap_spent), "replan"),
    Action("e", "edit goal", "Replan, after seeing the diff", edit_goal, _for_a_run(answers.why_not_replan), "replan"),
    Action("u", "rewind", "Restore the files to a step", questions.rewind, _for_a_run(_still_live), "rewind"),
    Action("n", "new run", "Start a goal file or a demo", Starter, _cannot_start, "run"),
    Action("X", "forget", "Delete the run from the log", questions.forget, _for_a_run(_still_live), "forget"),
    Action("H", "halt", "Halt everything, or lift the halt", questions.halt, command="halt"),
)
VIEWS = (
    Action("h", "handover", "Read the handover", "tab('Handover')", _A_RUN, "handover"),
    Action("1", "timeline", "The run's events", "tab('Timeline')", _A_RUN, "log"),
    Action("2", "diff", "What the run or a step changed", "tab('Diff')", _A_RUN, "diff"),
    Action("3", "cost", "Tokens and dollars a step", "tab('Cost')", _A_RUN),
    Action("4", "tools", "Each tool's record and terms", "tab('Tools')", _A_RUN),
    Action("5", "goal", "The goal and its replans", "tab('Goal')", _A_RUN),
    Action("v", "bookkeeping", "Show or hide the minor events", "bookkeeping", _A_RUN),
    Action("slash", "filter", "Filter the runs, or the timeline", "filter"),
    Action("z", "zoom", "Give the tab the whole screen", "zoom", _A_RUN),
    Action("c", "copy", "Copy what the pane shows", "copy"),
    Action("t", "theme", "Switch between dark and light", "app.switch_theme"),
    Action("colon,ctrl+p", "commands", "Find an action or a run by name", "palette"),
    Action("question_mark", "help", "List the keys", "help"),
    Action("q", "quit", "Quit; the runs go on", "app.quit"),
)
MOVES = (
    Action("tab,right", "next pane", "Runs, evidence, tab", "pane(1)"),
    Action("shift+tab,left", "pane before", "The other way round", "pane(-1)"),
    Action("right_square_bracket", "next tab", "The tab to the right", "turn(1)", _A_RUN),
    Action("left_square_bracket", "tab before", "The tab to the left", "turn(-1)", _A_RUN),
    Action("escape", "back", "Clear the filter, or back to the runs", "back"),
)
# fmt: on
ACTIONS = {action.name: action for action in (*CHANGES, *VIEWS, *MOVES)}

# Each list and text has these bindings itself, so that they also work in dialogs.
IN_A_PANE = (
    ("j k ↓ ↑", "move", "Also PgDn and PgUp, and the wheel"),
    ("g G", "first, last", "G follows the timeline again"),
    ("Enter", "open", "Or a double click"),
)

"""Every key of the dashboard. A new key is a row here: the bindings, footer, help and palette all come from these."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from textual.keys import format_key
from textual.screen import Screen

from ...agent.control import answers
from ...store import events as ev
from ...store.log.runs import Run
from ...store.log.watches import Watch
from .dialogs import controls as controls
from .dialogs.replan import raise_cap, spent_cap
from .dialogs.start import choose_goal
from .selection import Selection

WhyNot = Callable[[Selection], str | None]


class Key(NamedTuple):
    keys: str
    name: str
    about: str
    does: str | Callable[[Selection], Screen[Any]]  # an action of the dashboard, or the dialog that leads to a change
    obstacle: WhyNot = lambda _: None
    command: str = ""  # the command that does the same

    @property
    def shown_keys(self) -> list[str]:
        return [key_label(key) for key in self.keys.split(",")]

    @property
    def changes(self) -> bool:
        return not isinstance(self.does, str)

    def why_not(self, selection: Selection) -> str | None:
        return "The console is read-only." if self.changes and selection.readonly else self.obstacle(selection)


def key_label(key: str) -> str:
    """A key as the footer, the help and the manual write it."""
    return {"escape": "Esc", "enter": "Enter", "tab": "Tab", "shift+tab": "⇧Tab"}.get(key) or format_key(key)


def _for_a_run(why_not: Callable[[Run], str | None] = lambda _: None) -> WhyNot:
    def obstacle(selection: Selection) -> str | None:
        if isinstance(selection.subject, Watch):
            return "This is a watch. Open one of its cycles first."
        return why_not(selection.subject) if selection.subject else "No run is selected."

    return obstacle


def _cannot_stop(selection: Selection) -> str | None:
    if isinstance(selection.subject, Watch):
        return "The watch has already ended." if isinstance(selection.subject.latest, ev.WatchEnded) else None
    return _for_a_run(lambda run: run.summary.ending and "The run is not live.")(selection)


def _cannot_start(selection: Selection) -> str | None:
    return "goalkeep is halted. H lifts that." if selection.table.halted else None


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


def _edit_goal(selection: Selection) -> Screen[None]:
    from .dialogs.goal_editor import GoalEditor  # a text area is heavy, and most visits need none

    return GoalEditor(selection)


_A_RUN = _for_a_run()

# fmt: off
CHANGES = (
    Key("a", "approve", "Grant what the run asks, once", controls.approve, _for_a_run(_nothing_pending), "approve"),
    Key("d", "deny", "Refuse it, with a note to go on", controls.deny, _for_a_run(_nothing_pending), "deny"),
    Key("s", "stop", "Stop the run, or end the watch", controls.stop, _cannot_stop, "stop"),
    Key("r", "resume", "Go on, with a hint or an answer", controls.resume, _for_a_run(_cannot_resume), "resume"),
    Key("b", "raise cap", "Double the cap that ran out", raise_cap, _for_a_run(_no_cap_spent), "replan"),
    Key("e", "edit goal", "Replan, after seeing the diff", _edit_goal, _for_a_run(answers.why_not_replan), "replan"),
    Key("u", "rewind", "Restore the files to a step", controls.rewind, _for_a_run(_still_live), "rewind"),
    Key("n", "new run", "Start a goal file or a demo", choose_goal, _cannot_start, "run"),
    Key("X", "forget", "Delete the run from the log", controls.forget, _for_a_run(_still_live), "forget"),
    Key("H", "halt", "Halt everything, or lift the halt", controls.halt, command="halt"),
)
VIEWS = (
    Key("h", "handover", "Read the handover", "tab('Handover')", _A_RUN, "handover"),
    Key("1", "timeline", "The run's events", "tab('Timeline')", _A_RUN, "log"),
    Key("2", "diff", "What the run or a step changed", "tab('Diff')", _A_RUN, "diff"),
    Key("3", "cost", "Tokens and dollars a step", "tab('Cost')", _A_RUN),
    Key("4", "tools", "Each tool's record and terms", "tab('Tools')", _A_RUN),
    Key("5", "goal", "The goal and its replans", "tab('Goal')", _A_RUN),
    Key("v", "bookkeeping", "Show or hide the minor events", "bookkeeping", _A_RUN),
    Key("slash", "filter", "Filter the runs, or the timeline", "filter"),
    Key("z", "zoom", "Give the tab the whole screen", "zoom", _A_RUN),
    Key("c", "copy", "Copy what the pane shows", "copy"),
    Key("t", "theme", "Switch between dark and light", "app.switch_theme"),
    Key("colon,ctrl+p", "commands", "Find an action or a run by name", "palette"),
    Key("question_mark", "help", "List the keys", "help"),
    Key("q", "quit", "Quit; the runs go on", "app.quit"),
)
MOVES = (
    Key("tab,right", "next pane", "Runs, evidence, tab", "pane(1)"),
    Key("shift+tab,left", "pane before", "The other way round", "pane(-1)"),
    Key("right_square_bracket", "next tab", "The tab to the right", "turn(1)", _A_RUN),
    Key("left_square_bracket", "tab before", "The tab to the left", "turn(-1)", _A_RUN),
    Key("escape", "back", "Clear the filter, or back to the runs", "back"),
)
# fmt: on
KEYS = {action.name: action for action in (*CHANGES, *VIEWS, *MOVES)}

# The footer offers these in this order, as far as they apply and fit. It always ends with help and quit.
IN_THE_FOOTER = (
    "approve", "deny", "stop", "resume", "raise cap", "edit goal", "handover", "rewind", "new run",
    "filter", "zoom", "copy", "halt", "commands",
)  # fmt: skip

# Each list and text has these bindings itself, so that they also work in dialogs.
IN_A_PANE = (
    ("j k ↓ ↑", "move", "Also PgDn and PgUp, and the wheel"),
    ("g G", "first, last", "G follows the timeline again"),
    ("Enter", "open", "Or a double click"),
)

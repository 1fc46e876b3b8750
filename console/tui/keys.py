"""Every key of the dashboard. A new key is a row here: the bindings, footer, help and palette all come from these."""

from collections.abc import Callable
from pkgutil import resolve_name
from typing import Any, NamedTuple

from textual.keys import format_key
from textual.screen import Screen

from ...agent.control.grants import why_not_grant
from . import availability as when
from .availability import WhyNot, for_a_run
from .selection import Selection


class Opens(NamedTuple):
    """A dialog, as `module:name`. It is imported at its first use, since it loads all that its action needs."""

    dialog: str

    def load(self) -> Callable[[Selection], Screen[Any]]:
        return resolve_name(f"{__package__}.dialogs.{self.dialog}")


class Key(NamedTuple):
    keys: str
    name: str
    about: str
    does: str | Opens  # an action of the panes, or the dialog that it opens
    obstacle: WhyNot = lambda _: None
    command: str = ""  # the command that does the same

    @property
    def shown_keys(self) -> list[str]:
        return [key_label(key) for key in self.keys.split(",")]

    def why_not(self, selection: Selection) -> str | None:
        if selection.app.readonly and self in CHANGES:
            return "The console is read-only."
        return self.obstacle(selection)


def key_label(key: str) -> str:
    """A key as the footer, the help and the manual write it."""
    names = {"escape": "Esc", "enter": "Enter", "space": "Space", "tab": "Tab", "shift+tab": "⇧Tab"}
    return names.get(key) or format_key(key)


_A_RUN = for_a_run()

# fmt: off
CHANGES = (
    Key("a", "approve", "Sign off, or allow what it asks", Opens("answers:approve"), when.answer, "approve"),
    Key("d", "deny", "Refuse it, with a note to go on", Opens("answers:deny"), when.answer, "deny"),
    Key("A", "grant", "Give the paths or hosts it wants", Opens("replan:grant"), for_a_run(why_not_grant), "replan"),
    Key("l", "land", "Land the marked, or this run", Opens("landing:land"), when.land, "land"),
    Key("L", "land all", "Land all that are ready", Opens("landing:land_all"), when.land_all, "land"),
    Key("space", "mark", "Mark it for l, or unmark it", "screen.mark", when.mark),
    Key("C", "changes", "Ask for changes to the result", Opens("queue:ask_for_changes"), when.ask_for_changes, "queue"),
    Key("D", "dismiss", "Set the result aside", Opens("landing:dismiss"), when.dismiss, "dismiss"),
    Key("s", "stop", "Stop the run, or end the watch", Opens("controls:stop"), when.stop, "stop"),
    Key("m", "tell", "Send the worker a message", Opens("answers:tell"), when.tell, "tell"),
    Key("r", "resume", "Go on, with a hint or an answer", Opens("answers:resume"), when.resume, "resume"),
    Key("R", "retry", "Queue its goal afresh", Opens("queue:retry"), when.ended, "retry"),
    Key("b", "raise cap", "Raise the cap that ran out", Opens("replan:raise_cap"), when.raise_cap, "replan"),
    Key("e", "edit goal", "Replan, after seeing the diff", Opens("goal_editor:GoalEditor"), when.replan, "replan"),
    Key("u", "rewind", "Restore the files to a step", Opens("controls:rewind"), when.rewind, "rewind"),
    Key("n", "new run", "Start or queue a goal, or a demo", Opens("start:choose_goal"), when.start, "run"),
    Key("Q", "go on", "Go on with what is held or waits", Opens("queue:go_on"), when.go_on, "queue"),
    Key("X", "forget", "Delete the run from the log", Opens("controls:forget"), when.ended, "forget"),
    Key("H", "halt", "Halt everything, or lift the halt", Opens("controls:halt"), command="halt"),
)
VIEWS = (
    Key("J", "next result", "Read the next result, in this tab", "screen.result(1)", when.next_result),
    Key("K", "result before", "The other way round", "screen.result(-1)", when.next_result),
    Key("exclamation_mark", "next waiting", "Go to the next that needs you", "next_waiting", when.next_waiting),
    Key("dollar_sign", "spend", "What the latest runs cost", Opens("spend:spend_dialog")),
    Key("h", "handover", "Read the handover", "tab('Handover')", _A_RUN, "handover"),
    Key("0", "review", "What changed, proofs and doubts", "tab('Review')", _A_RUN, "show"),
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
    Key("colon,ctrl+p", "commands", "Find an action or a run by name", "screen.palette"),
    Key("question_mark", "help", "List the keys", "screen.help"),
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
    "approve", "deny", "grant", "raise cap", "go on", "stop", "tell", "next result", "resume", "land", "mark",
    "changes", "dismiss", "retry", "handover", "edit goal", "new run", "rewind", "filter", "zoom", "copy", "halt",
    "commands",
)  # fmt: skip

# Each list and text has these bindings itself, so that they also work in dialogs.
IN_A_PANE = (
    ("j k ↓ ↑", "move", "Also PgDn and PgUp, and the wheel"),
    ("g G", "first, last", "G follows the timeline again"),
    ("Enter", "open", "Or a double click"),
)

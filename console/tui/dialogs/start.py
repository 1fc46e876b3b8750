"""Starting runs: from an objective, a goal file, a list of tasks or a demo."""

import os
from collections.abc import Callable
from decimal import Decimal
from functools import partial
from pathlib import Path

from textual.command import CommandPalette

from ....agent.control.launch import confirm_start, start_run
from ....agent.control.planning import MOST_WITHOUT_A_TOTAL, plan_jobs, why_needs_total
from ....agent.control.queueing import Job, enqueue
from ....agent.ecosystems.table import find_test_commands
from ....agent.goals.amending import Options
from ....agent.goals.reading import GoalReader, check_is_sentence, find_defaults, is_task_list
from ....agent.workers.terms import terms_of
from ....store.errors import UserError
from ....store.goal.contract import Budget, Goal
from ....store.log.database import Log
from ....store.parsing.amounts import dollars
from ....store.parsing.convert import build
from ....store.parsing.documents import read_document
from ....store.text import shorten
from ...demo import night
from ...demo.scripted import WATCHABLE_PAUSE, list_demos, start_demo
from ...format.text import duration
from ..selection import Selection
from ..styled import GAP, MUTED, WARNING, Paragraph, prose
from .confirm import Confirm, Done, Note
from .picker import Choice, picker

START_TIMEOUT = 5  # seconds to wait for the baseline, so that a start error can still be shown in the dialog
_WHERE_GOALS_ARE = ("*.toml", "*goal*.json", "goals/*.toml", "goals/*.json")


def choose_goal(selection: Selection) -> CommandPalette:
    """Lists this folder's goal files and the demos, and takes any typed objective or path."""
    show = selection.app.push_screen

    def item(text: str, about: str, *, queued: bool) -> Choice:
        tag = "queue" if queued else "run"
        return Choice(shorten(text, 34), about, lambda: show(_start(text, queued=queued)), tag)

    def demo(name: str, about: str, start: Callable[[Log], str]) -> Choice:
        return Choice(name, about, lambda: show(_start_demo(name, about, start)), "demo")

    def typed(text: str) -> list[Choice]:
        queue = item(text, "on a branch, in a private copy", queued=True)
        if is_task_list(text):
            return [queue]
        return [item(text, "now, here in this folder", queued=False), queue]

    def known(_log: Log) -> list[Choice]:
        choices: list[Choice] = []
        for file in _goal_files():
            if objective := _objective(file):
                choices.append(item(str(file), shorten(objective), queued=False))
        for file in Path().glob("[Tt][Oo][Dd][Oo].md"):
            choices.append(item(str(file), "a run for each open task", queued=True))
        choices.append(demo(night.NAME, night.ABOUT, lambda log: night.start_night(log, WATCHABLE_PAUSE)[0]))
        for name, found in list_demos().items():
            choices.append(demo(name, found.about, partial(start_demo, demo=found, pause=WATCHABLE_PAUSE)))
        return choices

    return picker("Type an objective, or the name of a goal file, a task list or a demo", known, typed)


def _goal_files() -> list[Path]:
    return [file for pattern in _WHERE_GOALS_ARE for file in sorted(Path().glob(pattern))]


def _objective(file: Path) -> str:
    """A file's objective, or its fault if it is named as a goal and does not parse. Empty for any other file."""
    try:
        return str(read_document(file).get("objective", ""))
    except UserError as error:
        return str(error) if "goal" in str(file) else ""


def _start_demo(name: str, about: str, start: Callable[[Log], str]) -> Confirm:
    text = "A scripted worker plays it in a scratch copy, with real tools and checks. It needs no key and is free."
    body = [prose(about, "bold"), GAP, prose(text)]
    return Confirm(f"Start the demo {name}?", body, "start", lambda log, _: Done(select=start(log)))


def _start(text: str, *, queued: bool) -> Confirm:
    """Shows the terms before any money is spent. It asks for a check if an objective has no test command to take."""
    item = os.path.expanduser(text)  # noqa: PTH111 (Path.expanduser raises for an unknown user)
    has_check = find_test_commands(Path()) or find_defaults(Path())
    needs_check = not os.path.exists(item) and not has_check  # noqa: PTH110 (it may be too long a name)
    notes: list[str] = []
    shown: list[Job] = []  # the runs get the goals that were shown, even if a file changes meanwhile

    def reader(log: Log, *checks: str) -> GoalReader:
        return GoalReader(log.home.settings(), Options(checks, branch=queued), say=notes.append)

    def read(log: Log) -> list[Paragraph]:
        if needs_check:
            check_is_sentence(item)
            return _terms([reader(log).sentence(item, needs_check=False).goal])
        shown.extend(plan_jobs(log, reader(log), [item]))
        if not shown:
            raise UserError("\n".join([*notes, "Nothing is left to queue."]))
        terms = _terms([chosen.goal for chosen in shown])
        return [*(prose(note, WARNING) for note in dict.fromkeys(notes)), *terms]

    def on_confirm(log: Log, typed: str) -> Done:
        if needs_check:
            if not typed.strip():
                raise UserError("No test command was found in this folder. Type the command that must pass.")
            shown[:] = plan_jobs(log, reader(log, typed), [item])
        if queued:
            total = _total_cap("" if needs_check else typed, shown)
            return Done(select=enqueue(log, shown, total_usd=total)[0])
        run = start_run(log, shown[0].goal, goal_file=shown[0].goal_file)
        confirm_start(log, run, START_TIMEOUT)
        return Done(select=run)

    title = "Queue this?" if queued else "Start this run?"
    verb = "queue" if queued else "start"
    note = Note("The command that must pass, such as: make test", first=True) if needs_check else None
    if is_task_list(item) and not needs_check:
        note = Note("A cap over them all, in dollars (optional)")
    return Confirm(title, read, f"{verb}, and spend real money", on_confirm, note)


def _total_cap(typed: str, jobs: list[Job]) -> Decimal | None:
    total = build({"usd": typed}, Budget).usd if typed.strip() else None
    if why_needs_total(jobs, total):
        raise UserError(f"Over {MOST_WITHOUT_A_TOTAL} goals need one cap over them all. Type it in dollars.")
    return total


def _terms(goals: list[Goal]) -> list[Paragraph]:
    """The objectives, and the terms of the first goal. A task's comment may give it others."""
    goal = goals[0]
    budget = goal.budget
    limits = f"{dollars(budget.usd)}, {duration(budget.minutes * 60)}, {budget.steps:,} steps"
    evidence = goal.success_evidence
    bullet = ""
    if len(goals) > 1:
        total = sum((one.budget.usd for one in goals), Decimal(0))
        limits = f"{dollars(total)} for {len(goals)} runs; the first {limits}"
        evidence = goal.checks
        bullet = "• "
    terms = {
        "Evidence": "\n".join(f"{item.id}: {shorten(item.subject, 120)}" for item in evidence),
        "Workspace": goal.workspace + (", on a branch" if goal.branch else ""),
        "Worker": " with ".join(filter(None, [terms_of(goal).label, goal.models.worker])),
        "At most": limits,
    }
    body = [prose(text, lead=(f"{name:<11}", MUTED)) for name, text in terms.items()]
    if goal.sandbox == "off":
        body.append(prose("Its commands run with no sandbox.", WARNING))
    return [*body, GAP, *(prose(one.objective, "bold", bullet) for one in goals)]

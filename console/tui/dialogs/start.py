"""Starting a run from a goal file or a demo."""

from __future__ import annotations

import os
from functools import partial
from pathlib import Path

from textual.command import CommandPalette

from ....agent.control.launch import confirm_start, start_run
from ....store.errors import UserError
from ....store.goal.contract import Goal
from ....store.goal.file import load_goal
from ....store.log.database import Log
from ....store.parsing.amounts import dollars
from ....store.parsing.documents import read_document
from ....store.text import shorten
from ...demo.scripted import WATCHABLE_PAUSE, Demo, list_demos, start_demo
from ...format.text import duration
from ..log_pool import LogPool
from ..selection import Selection
from ..styled import MUTED, WARNING, Paragraph, prose
from .confirm import Confirm, Done
from .picker import Choice, picker

START_PATIENCE = 5  # seconds to wait for the baseline, so that a start error can still be shown in the dialog
_WHERE_GOALS_ARE = ("*.toml", "*goal*.json", "goals/*.toml", "goals/*.json")


def choose_goal(selection: Selection) -> CommandPalette:
    """Lists the goal files of this folder and the demos. Choosing one leads to the dialog that starts it."""
    pool = selection.pool

    def choice(name: str, about: str, what: Path | Demo) -> Choice:
        dialog = partial(_from_file, pool, what) if isinstance(what, Path) else partial(_demo, pool, what)
        return Choice(name, about, lambda: selection.show(dialog()), "file" if isinstance(what, Path) else "demo")

    def choices(_log: Log) -> list[Choice]:
        files = {file: _objective(file) for pattern in _WHERE_GOALS_ARE for file in sorted(Path().glob(pattern))}
        return [
            *(choice(str(file), shorten(about), file) for file, about in files.items() if about),
            *(choice(name, demo.promise.about, demo) for name, demo in list_demos().items()),
        ]

    prompt = "Type to narrow it down, or the path of a goal file"
    return picker(prompt, pool.read(choices), lambda text: choice(text, "the goal file at this path", Path(text)))


def _objective(file: Path) -> str:
    """A file's objective, or its fault if it is named as a goal and does not parse. Empty for any other file."""
    try:
        return str(read_document(file).get("objective", ""))
    except UserError as error:
        return str(error) if "goal" in str(file) else ""


def _demo(pool: LogPool, demo: Demo) -> Confirm:
    def on_confirm(log: Log, _note: str) -> Done:
        return Done(select=start_demo(log, demo, WATCHABLE_PAUSE))

    text = (
        "A scripted worker plays it in a scratch copy, with real tools and checks. It needs no key and costs nothing."
    )
    body = [*prose(demo.promise.about, "bold"), Paragraph(), *prose(text)]
    return Confirm(pool, f"Start the demo {demo.name}?", body, "start", on_confirm)


def _from_file(pool: LogPool, path: Path) -> Confirm:
    shown: list[tuple[Goal, Path]] = []  # the run gets the goal that was shown, even if the file changes meanwhile

    def read(_log: Log) -> list[Paragraph]:
        file = Path(os.path.expanduser(path))  # noqa: PTH111 (Path.expanduser raises for an unknown user)
        file = file / "goal.toml" if file.is_dir() else file
        shown.append((goal := load_goal(file, Path.cwd()), file))
        return _terms(goal)

    def on_confirm(log: Log, _note: str) -> Done:
        goal, file = shown[0]
        run = start_run(log, goal, goal_file=file)
        confirm_start(log, run, START_PATIENCE)
        return Done(select=run)

    return Confirm(pool, f"Start {shorten(path.name, 40)}?", pool.read(read), "start, and spend real money", on_confirm)


def _terms(goal: Goal) -> list[Paragraph]:
    budget = goal.budget
    terms = {
        "Evidence": "\n".join(f"{item.id}: {shorten(item.subject, 120)}" for item in goal.success_evidence),
        "Workspace": goal.workspace,
        "Worker": goal.models.worker,
        "At most": f"{dollars(budget.usd)}, {duration(budget.minutes * 60)}, {budget.steps:,} steps",
    }
    return [
        *prose(goal.objective, "bold"),
        Paragraph(),
        *(row for name, text in terms.items() for row in prose(text, lead=(f"{name:<11}", MUTED))),
        *(prose("Its commands run with no sandbox.", WARNING) if goal.sandbox == "off" else []),
    ]

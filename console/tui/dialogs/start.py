"""Starting a run from a goal file or a demo."""

from __future__ import annotations

import os
from pathlib import Path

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
from .picker import Choice, Picker

START_PATIENCE = 5  # seconds to wait for the baseline, so that a start error can still be shown in the dialog
_WHERE_GOALS_ARE = ("*.toml", "*goal*.json", "goals/*.toml", "goals/*.json")


class Starter(Picker[Path | Demo]):
    def __init__(self, selection: Selection) -> None:
        prompt = "Type to narrow it down, or the path of a goal file"
        super().__init__("Start a run", prompt, selection.pool.read(_choices), _typed_path)
        self._pool, self._about = selection.pool, ""

    def on_scroller_moved(self) -> None:
        """A narrow list cuts what a demo is about."""
        about = self.current.about if self.current else ""
        if about != self._about:
            self._about = about
            self.say(about, MUTED)

    def chosen(self, value: Path | Demo) -> None:
        self.dismiss()
        self.app.push_screen(_from_file(self._pool, value) if isinstance(value, Path) else _demo(self._pool, value))


def _choices(_log: Log) -> list[Choice[Path | Demo]]:
    files = {file: _objective(file) for pattern in _WHERE_GOALS_ARE for file in sorted(Path().glob(pattern))}
    return [
        *(Choice[Path | Demo](file, str(file), shorten(about), "file") for file, about in files.items() if about),
        *(Choice[Path | Demo](demo, name, demo.promise.about, "demo") for name, demo in list_demos().items()),
    ]


def _objective(file: Path) -> str:
    """Empty for a file that is no goal. One that is named as a goal and does not parse is listed with its fault."""
    try:
        return str(read_document(file).get("objective", ""))
    except UserError as error:
        return str(error) if "goal" in str(file) else ""


def _typed_path(text: str) -> Choice[Path | Demo]:
    return Choice(Path(text), text, "the goal file at this path", "file")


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

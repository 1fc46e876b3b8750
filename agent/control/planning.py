"""Turns the items of a `queue` command into jobs, and keeps a task from being paid for twice."""

import re
import unicodedata
from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path

from ...store.errors import UserError
from ...store.git import find_checkout
from ...store.goal.contract import TaskSource
from ...store.log.database import Log
from ...store.log.runs import Run, find_run, list_runs
from ...store.parsing.documents import read_text
from ...store.text import count, shorten, some
from ..goals.file import naming_the_file
from ..goals.reading import STDIN, GoalReader, names_a_task_list
from ..goals.task_list import Item, read_items
from ..goals.task_options import ABOVE
from .queueing import Job

MAX_GOALS = 1_000
MOST_WITHOUT_A_TOTAL = 20

_Identity = tuple[str, ...]


def plan_jobs(log: Log, reader: GoalReader, items: Sequence[str], *, again: bool = False) -> list[Job]:
    """A job for each goal file, each objective and each task of a list. `reader.say` hears what is skipped."""
    plan = _Plan(log, reader, again)
    _check_count(len(items))
    for item in items:
        if names_a_task_list(item):
            plan.add_list(None if item == STDIN else Path(item))
        else:
            read = reader.queued(item)
            plan.jobs.append(Job(read.goal, read.file))
    _check_count(len(plan.jobs))
    return plan.jobs


def why_needs_total(jobs: Sequence[Job], total_usd: Decimal | None) -> str | None:
    if total_usd is None and len(jobs) > MOST_WITHOUT_A_TOTAL:
        return (
            f"That is {len(jobs):,} goals, and over {MOST_WITHOUT_A_TOTAL} need one cap over them all: --total-usd N."
        )
    return None


class _Plan:
    def __init__(self, log: Log, reader: GoalReader, again: bool) -> None:
        self.jobs: list[Job] = []
        self._log = log
        self._reader = reader
        self._again = again
        self._positions: dict[_Identity, int] = {}  # of the tasks among the jobs

    def add_list(self, file: Path | None) -> None:
        name = str(file or "stdin")
        with naming_the_file(name):
            items = read_items(read_text(file))
        _check_count(sum(not item.is_ticked and not item.skipped for item in items))
        self._say_what_is_no_task(items)
        taken = self._runs_that_have_a_task()
        above: Item | None = None
        for item in items:
            if not item.is_ticked and not item.skipped:
                with naming_the_file(f"{name}: line {item.line}"):
                    self._add_task(item, file, above, taken)
            if not item.skipped:
                above = item

    def _add_task(self, item: Item, file: Path | None, above: Item | None, taken: dict[_Identity, Run]) -> None:
        identity = _identity(item.text, item.title, item.headings)
        run = _run_of(item, taken)
        if identity in self._positions:
            self._reader.say(f"Skipped line {item.line}, which is listed twice: {_name(item)}")
            return
        if run and not self._again:
            self._reader.say(f"Skipped, since run {run.id} has it and is {_standing(run)}: {_name(item)}")
            return
        read, typed = self._reader.task(item, file)
        after: int | str | None = None
        if typed == ABOVE:
            after = self._job_or_run_of(above, taken)
        elif typed is not None:
            after = find_run(self._log, typed).id
        self._positions[identity] = len(self.jobs)
        self.jobs.append(Job(read.goal, read.file, after=after))

    def _job_or_run_of(self, item: Item | None, taken: dict[_Identity, Run]) -> int | str | None:
        """The job or the run that does this task. None if its work is in the user's files already."""
        if item is None:
            raise UserError(f"it is `--after {ABOVE}`, and no task is above it")
        identity = _identity(item.text, item.title, item.headings)
        if identity in self._positions:
            return self._positions[identity]
        run = _run_of(item, taken)
        if run and _standing(run) == "dismissed" and not item.is_ticked:
            raise UserError(f"the task above it was dismissed. Tick that, or write `--after {run.id}` to build on it")
        return run.id if run and _standing(run) not in ("landed", "dismissed") else None

    def _runs_that_have_a_task(self) -> dict[_Identity, Run]:
        """For each task that need not be queued again, its newest run in this repository."""
        checkout = str(find_checkout(self._reader.workspace))
        found: dict[_Identity, Run] = {}
        for run in list_runs(self._log):
            goal = run.summary.goal
            task = goal.task or TaskSource()
            if run.summary.project == checkout and _standing(run):
                for title in (task.title, ""):
                    found.setdefault(_identity(goal.objective, title, task.headings), run)
        return found

    def _say_what_is_no_task(self, items: Sequence[Item]) -> None:
        for why in dict.fromkeys(item.skipped for item in items if item.skipped):
            names = [f'"{_name(item)}"' for item in items if item.skipped == why]
            self._reader.say(f"Skipped {count(len(names), 'item')} {why}: {some(names)}")


def _standing(run: Run) -> str | None:
    """Why a run's task needs no other run, in a word. None if the run came to nothing."""
    if run.status == "success":
        return run.standing if run.standing in ("ready", "landed", "dismissed") else None
    if run.summary.dismissed:
        return "dismissed"
    return {"queued": "queued", "running": "live", "crashed": "waiting", "needs_human": "waiting"}.get(run.status)


def _run_of(item: Item, taken: dict[_Identity, Run]) -> Run | None:
    """A task stays the same if the list gets a new title, such as today's date."""
    with_title = taken.get(_identity(item.text, item.title, item.headings))
    return with_title or taken.get(_identity(item.text, "", item.headings))


def _identity(text: str, title: str, headings: Sequence[str]) -> _Identity:
    """What stays the same when a task is wrapped, indented or renumbered, or a box under it is ticked."""
    words = re.sub(r"(?m)^\s*([-*+]|\d+[.)])\s+(\[.?\])?", "", text)
    parts = [unicodedata.normalize("NFC", part).casefold() for part in (title, *headings, words) if part]
    return tuple(" ".join(part.split()).removesuffix(".") for part in parts)


def _name(item: Item) -> str:
    return shorten(item.text.partition("\n")[0], 70)


def _check_count(goals: int) -> None:
    if goals > MAX_GOALS:
        raise UserError(f"That is {goals:,} goals, and one command takes at most {MAX_GOALS:,}.")

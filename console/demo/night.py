"""The demo of a night: several scripted tasks, queued in one scratch repository."""

from decimal import Decimal
from pathlib import Path

from ...agent.control.queueing import Job, enqueue
from ...agent.control.waiting import wait_for_batch
from ...agent.goals.file import make_goal
from ...store.git import Git
from ...store.log.batches import runs_of_batch
from ...store.log.database import Log
from ...store.log.runs import Run, get_run, observe_runs
from ...store.parsing.documents import read_document
from ...store.records import Json
from .samples import SAMPLES, scratch_copy
from .scripted import runnable_here

NAME = "night"
ABOUT = "Four queued runs: one mends an objection, one is redone, one needs you"
SAMPLE = SAMPLES / NAME
TOTAL_USD = Decimal(2)


def start_night(log: Log, pause: float = 0) -> list[str]:
    """Queues the tasks, and returns the runs' ids."""
    with scratch_copy(log, SAMPLE) as copy:
        workspace = copy / "workspace"
        _make_repository(workspace)
        terms = read_document(copy / "terms.toml")
        jobs: list[Job] = []
        for task in _tasks():
            own = {"objective": task["objective"], "success_evidence": [*terms["success_evidence"], task["evidence"]]}
            goal = runnable_here(log, make_goal(terms | own, copy, workspace))
            jobs.append(Job(goal, script={"turns": task["turns"], "reviews": task.get("reviews", []), "pause": pause}))
        return enqueue(log, jobs, total_usd=TOTAL_USD)


def await_morning(log: Log, first: str) -> list[Run]:
    """The runs of the night that has this one, with its redo last, once they have been fitted together."""
    batch = get_run(log, first).summary.batch
    assert batch
    wait_for_batch(log, batch)
    return observe_runs(log, runs_of_batch(log, batch))


def ended_as_promised(runs: list[Run]) -> bool:
    statuses = [*(task["status"] for task in _tasks()), "success"]
    all_fit = all(run.summary.fits or run.summary.replaced_by for run in runs)
    return all_fit and [run.status for run in runs] == statuses


def _tasks() -> list[Json]:
    return [read_document(file) for file in sorted(SAMPLE.glob("tasks/*.toml"))]


def _make_repository(folder: Path) -> None:
    """The repository has an identity of its own, so that the user needs none and their signing key is not asked for."""
    (folder / ".gitignore").write_text("__pycache__/\n.pytest_cache/\n")
    git = Git(folder)
    git.run("init", "--quiet", "--template=", "--initial-branch=main")
    for name, value in {"user.name": "Demo", "user.email": "demo@example.invalid", "commit.gpgSign": "false"}.items():
        git.run("config", name, value)
    git.run("add", "--all")
    git.run("commit", "--quiet", "--message", "Open the shop")

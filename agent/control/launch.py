"""Starting a run, and handing a run and its workspace's lock to a new runner."""

import os
import shutil
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

from msgspec.structs import replace

from ...store import events as ev
from ...store.errors import UserError
from ...store.goal.contract import Goal
from ...store.log.database import LOG_FORMAT, Log
from ...store.log.locks import Holder, Lock, wait_until
from ...store.log.runs import get_run
from ...store.log.watches import is_halted
from ...store.records import Cycle, FinishedChange, Json
from ...store.state.summary import Summary
from .. import spawning
from ..files.branches.preconditions import check_not_ignored
from ..files.branches.start import capture_start
from ..models.access import require_access
from ..sandbox.environment import freeze_environment
from ..sandbox.selection import choose_sandbox
from ..workers.registry import make_worker
from .forgetting import forget
from .goal_paths import check_paths
from .locking import holding


def start_run(
    log: Log,
    goal: Goal,
    *,
    goal_file: Path | None = None,
    script: Json | None = None,
    cycle: Cycle | None = None,
    printed_to: tuple[str, ...] = (),
) -> str:
    """Freezes the goal and returns the new run's id once a runner has it. `confirm_start` waits for its baseline."""
    started, launched = freeze_run(log, goal, goal_file=goal_file, script=script)
    run = log.new_id()
    start = capture_start(log.home, goal.workspace, printed_to) if goal.branch else nullcontext()
    with holding(log, run if goal.branch else goal.workspace) as lock, start as point:
        started = replace(started, cycle=cycle, printed_to=printed_to, starting_point=point)
        pass_to_runner(log, lock, run, [started, launched])
    return run


def freeze_run(
    log: Log,
    goal: Goal,
    *,
    goal_file: Path | None = None,
    script: Json | None = None,
    change: FinishedChange | None = None,
) -> tuple[ev.RunStarted, ev.Launched]:
    """Checks that the goal can run here, and gives the events that create its run and launch it. It logs neither."""
    if not (goal.has_worker or change):
        raise UserError(f"The agent `{goal.agent}` does no work. `goalkeep verify` judges a change that is finished.")
    launched = prepare_launch(log, goal, simulated=script is not None)
    # A sample's checks run on goalkeep's own Python, which has pytest.
    is_sample = script is not None or Path(goal.workspace).is_relative_to(log.home.demos)
    env = freeze_environment(first_on_path=Path(sys.executable).parent if is_sample else None)
    check_paths(log.home, goal, env["PATH"])
    if goal.branch:
        check_not_ignored(goal.workspace)
    file = goal_file and str(goal_file.resolve())
    return ev.RunStarted(goal, env, file, script, sandbox=launched.sandbox, change=change), launched


def confirm_start(log: Log, run: str, timeout: float = float("inf")) -> None:
    """Waits for the baseline. If the run proves unable to start, it is forgotten and the cause is raised."""
    wait_until(lambda: is_past_baseline(log, run), timeout, 0.02)
    ending = get_run(log, run).summary.ending
    if ending and ending.reason == "start":
        forget(log, run)
        raise UserError(ending.message)


def is_past_baseline(log: Log, run_id: str) -> bool:
    """Whether the run has taken its baseline, or has no runner that could take it."""
    run = get_run(log, run_id)
    return run.summary.baselined or run.status != "running"


def prepare_relaunch(log: Log, run: Summary, goal: Goal | None = None) -> ev.Launched:
    """As `prepare_launch`, for a run that is in the log. On a branch, its workspace need only be in its copy."""
    return prepare_launch(log, goal or run.goal, simulated=run.simulated, folder=run.project)


def prepare_launch(log: Log, goal: Goal, *, simulated: bool, folder: str = "") -> ev.Launched:
    """Checks all that a runner needs, before anything is logged. `folder` must exist, or else the workspace."""
    settings = log.home.settings()
    if is_halted(log):
        raise UserError("goalkeep is halted, so no run starts or continues. `goalkeep halt --off` lifts that.")
    if not settings.enabled:
        raise UserError(f"`enabled = false` in {log.home.settings_file}, so no run starts or continues.")
    folder = folder or goal.workspace
    if not Path(folder).is_dir():
        raise UserError(f"The workspace {folder} is not a folder.")
    if not shutil.which("git"):
        raise UserError("git is not installed, and goalkeep makes its diffs with it.")
    prices = settings.prices_for(goal)
    make_worker(goal.agent).check_launch(goal, settings, simulated=simulated)
    if goal.calls_models and not simulated:
        require_access(goal)
    return ev.Launched(choose_sandbox(goal, settings), prices, LOG_FORMAT)


def pass_to_runner(log: Log, lock: Lock, run: str, events: Sequence[ev.Event]) -> None:
    """Appends the events that open or reopen a run, and starts a runner that inherits the lock."""
    lock.sign(Holder(run, os.getpid()))
    log.append(run, *events)
    spawning.spawn(spawning.RUNNER, log.home, run, lock)

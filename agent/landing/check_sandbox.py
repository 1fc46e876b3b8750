"""Runs the checks of finished runs on any snapshot of a checkout. Its tree is kept, so builds are reused."""

import shutil
from pathlib import Path

from ...store import events as ev
from ...store.errors import UserError
from ...store.goal.contract import Evidence, Goal
from ...store.home import Home
from ...store.records import StartingPoint
from ...store.state.run import RunState
from ..checks.check_run import CheckResult, Reference
from ..checks.running import run_checks
from ..checks.setup import is_up_to_date, run_setup, start_error
from ..files.policy.guarding import PATH_CLASSES
from ..files.policy.rules import Policy
from ..files.project import Project
from ..files.snapshots import Snapshots
from ..interrupts import Interrupts
from ..sandbox.sandbox import Sandbox
from ..sandbox.soundness import check_judges_the_tree
from .fast_forward import SPARE_BYTES


class CannotCheck(Exception):
    """A run's checks cannot be run on these files, for the reason given."""


class CheckSandbox:
    def __init__(self, home: Home, point: StartingPoint, folder: Path, interrupts: Interrupts | None = None) -> None:
        self.point = point
        self.snapshots = Snapshots(home.snapshots(point.checkout))
        self._home = home
        self._folder = folder
        self._interrupts = interrupts or Interrupts()
        self._sandbox: Sandbox | None = None
        self._setup: ev.SetupRan | None = None

    def check(self, run: RunState, goal: Goal, item: Evidence, files: str) -> CheckResult:
        """One check's result on a snapshot of the whole checkout, with the environment and the trail that `run` had."""
        sandbox = self._sandbox_for(run, goal, files)
        snapshot = sandbox.project.inside(files)
        reference = Reference(Policy(goal, PATH_CLASSES, {}, run.goal_file), run.worker.trail, snapshot, snapshot)
        self._prepare(sandbox, snapshot)
        (result,) = run_checks([item], sandbox.check_tree, snapshot, sandbox, reference)
        if result.timed_out:  # its build may have been cold, and is not now
            (result,) = run_checks([item], sandbox.check_tree, snapshot, sandbox, reference)
        if result.state != "met" and shutil.disk_usage(self._folder).free < SPARE_BYTES:
            raise UserError(
                f"The disk that holds {self._folder} is full, so the checks cannot be trusted. Free some space."
            )
        return result

    def _sandbox_for(self, run: RunState, goal: Goal, files: str) -> Sandbox:
        """The last one serves again if it can, since its tree then need not be read afresh."""
        sandbox = self._sandbox
        wanted = (goal.workspace, goal.sandbox, run.env)
        if sandbox and (sandbox.goal.workspace, sandbox.goal.sandbox, sandbox.env) == wanted:
            sandbox.replan(goal)
        else:
            project = Project(self.snapshots, goal.workspace, self.point)
            project.begin()
            sandbox = Sandbox.for_goal(goal, run.env, project, self._home, self._folder)
            sandbox.interrupts = self._interrupts
            self._sandbox = sandbox
        sandbox.project.surroundings = files
        return sandbox

    def _prepare(self, sandbox: Sandbox, snapshot: str) -> None:
        sandbox.check_tree.sync(snapshot)
        try:
            check_judges_the_tree(sandbox, sandbox.check_tree)
        except UserError as error:
            raise CannotCheck(str(error)) from error
        if not sandbox.goal.setup:
            return
        if self._setup is None or not is_up_to_date(self._setup, sandbox, snapshot):
            self._setup = run_setup(sandbox, snapshot)
        if self._setup.failure:
            raise CannotCheck(start_error(sandbox, self._setup))

"""Runs a goal's checks in a private copy, through the runner's own code, in a log that is thrown away."""

from __future__ import annotations

import shutil
from collections.abc import Generator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from ...store import events as ev
from ...store.errors import UserError
from ...store.goal.contract import BUILT_IN_AGENT, Evidence, Goal
from ...store.home import Home
from ...store.log.database import Log
from ...store.log.journal import Journal, Overtaken
from ...store.records import StartingPoint, TreeDiff
from ...store.state.run import RunState
from .. import actions as act
from ..checks.suites.compare import Tests
from ..loop.decide import decide
from ..runner import perform
from ..runtime import Runtime
from ..sandbox.folders import remove_tree
from ..sandbox.selection import choose_sandbox
from .fast_forward import SPARE_BYTES

RUN = "landing"


class Outcome(NamedTuple):
    met: bool
    summary: str
    tests: Tests


class ScratchRun:
    """A run that stops once its baseline's checks have run, so it calls no model and makes no trial."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._state = runtime, runtime.state
        self.fault: str | None = None  # what would have been a start error
        self._go_on()
        for item in self._state.goal.checks:
            if not self.fault and (first := self._state.checks.results.get(item.id)) and first.timed_out:
                self.run_again(item)  # the copy's build caches were empty, and are not now

    def outcome(self, item: Evidence) -> Outcome:
        if not (result := self._state.checks.results.get(item.id)):
            return Outcome(False, "it did not run", {})
        return Outcome(result.state == "met", result.summary, self._state.checks.latest_tests(item))

    def run_again(self, item: Evidence) -> Outcome:
        perform(self._runtime, act.RunCheck(item))
        self._go_on()
        return self.outcome(item)

    @property
    def rewritten(self) -> list[str]:
        """The files that were in the copy, and that the checks changed."""
        changes = self._runtime.workspace.changes(TreeDiff(self._state.start, self._state.tree))
        return [change.path for change in changes if change.old]

    def _go_on(self) -> None:
        while not isinstance(action := decide(self._state), act.TakeBaseline | act.End):
            with suppress(Overtaken):
                perform(self._runtime, action)
        self.fault = action.message if isinstance(action, act.End) else None


@contextmanager
def scratch_run(home: Home, run: RunState, goal: Goal, point: StartingPoint) -> Generator[ScratchRun]:
    """Runs `goal`'s checks on the files of `point`, with the environment and the trail of calls that `run` had."""
    folder = home.landing_folder(point.checkout)
    remove_tree(folder)  # a landing that was killed leaves it behind
    folder.mkdir(parents=True)
    scratch_home = Home(folder, home.config)
    scratch_home.snapshots(point.checkout).parent.symlink_to(home.snapshots(point.checkout).parent)
    try:
        with closing(Log(scratch_home)) as log:
            launched = ev.Launched(choose_sandbox(goal, home.settings()), {})
            log.append(RUN, ev.RunStarted(goal, run.env, run.goal_file, starting_point=point), launched)
            runtime = Runtime(Journal(log, RUN))
            runtime.state.worker.trail = run.worker.trail
            yield ScratchRun(runtime)
            _check_had_room(folder)
    finally:
        with suppress(OSError):
            remove_tree(folder)


def goal_with_only(goal: Goal, checks: Sequence[Evidence]) -> Goal:
    """The goal with these checks, and with nothing that only a worker needs."""
    evidence = tuple(replace(item, new=0) for item in checks)
    return replace(goal, success_evidence=evidence, done_condition=(), tools=(), agent=BUILT_IN_AGENT)


def _check_had_room(folder: Path) -> None:
    """Raises if the disk is full, since a check that fails there says nothing about the run."""
    if shutil.disk_usage(folder).free < SPARE_BYTES:
        raise UserError(f"The disk that holds {folder} is full, so the checks cannot be trusted. Free some space.")

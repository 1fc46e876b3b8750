"""Runs a goal's real baseline, with no model, in a log that is thrown away."""

from __future__ import annotations

import tempfile
from collections.abc import Callable
from contextlib import closing, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path

from ...store import events as ev
from ...store.errors import UserError
from ...store.goal.contract import Goal
from ...store.home import Home
from ...store.log.database import Log
from ...store.log.journal import Journal, Overtaken
from ...store.log.locks import Lock
from ...store.records import SandboxKind, TestOutcome, TreeDiff
from ...store.text import count, some
from ..files.branches.start import temporary_start
from ..loop.decide import decide
from ..runner import perform
from ..runtime import Runtime
from ..sandbox.environment import freeze_environment
from ..sandbox.selection import choose_sandbox
from .goal_paths import check_paths
from .locking import holding

RUN = "rehearsal"


@dataclass(frozen=True)
class Rehearsal:
    sandbox: SandboxKind
    results: list[ev.Checked]
    tests: dict[str, dict[str, TestOutcome]]  # by evidence id
    baseline: ev.BaselineTaken


def rehearse(log: Log, goal: Goal, goal_file: Path, say: Callable[[str], None]) -> Rehearsal:
    """Takes the baseline, and raises what would be a run's start error. Nothing is written to `log`."""
    home, env = log.home, freeze_environment()
    if not Path(goal.workspace).is_dir():
        raise UserError(f"The workspace {goal.workspace} is not a folder.")
    if not goal.branch and Lock(home.lock_file(goal.workspace)).holder():
        raise UserError(f"A run or a command is busy in {goal.workspace}. Wait for it, or lint with --no-baseline.")
    check_paths(home, goal, env["PATH"])
    settings = home.settings()
    launched = ev.Launched(choose_sandbox(goal, settings), settings.prices_for(goal))
    with (
        nullcontext() if goal.branch else holding(log, goal.workspace),
        tempfile.TemporaryDirectory(prefix="rehearsal-", dir=home.state) as folder,
        closing(Log(Home(Path(folder), home.config))) as scratch,
        temporary_start(scratch.home, goal.workspace) if goal.branch else nullcontext() as point,
    ):
        scratch.append(RUN, ev.RunStarted(goal, env, str(goal_file.resolve()), starting_point=point), launched)
        runtime = Runtime(Journal(scratch, RUN))
        if not goal.branch:
            runtime.workspace.outputs_file = home.outputs_file(goal.workspace)  # a run must know what these checks made
        if goal.checks:
            say(f"Running {count(len(goal.checks), 'check')}…")
        _take_baseline(runtime)
        changed = runtime.workspace.changes(TreeDiff(runtime.state.start, runtime.state.tree))
        if changed and not goal.branch:
            say(f"Changed while the checks ran, and left so: {some([change.path for change in changed])}.")
        return _gather(runtime)


def _take_baseline(runtime: Runtime) -> None:
    state = runtime.state
    while not state.baselined:
        with suppress(Overtaken):
            perform(runtime, decide(state))
        if state.ending:
            raise UserError(state.ending.message)


def _gather(runtime: Runtime) -> Rehearsal:
    state, log = runtime.state, runtime.journal.log
    results = {result.evidence: result for result in log.events(RUN, ev.Checked)}
    tests = {item.id: state.checks.baselines.get(item.tests, {}) for item in state.goal.checks if item.tests}
    return Rehearsal(state.sandbox, [*results.values()], tests, next(log.events(RUN, ev.BaselineTaken)))

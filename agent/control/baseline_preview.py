"""Takes a goal's real baseline for `lint`, with no model and no log, in a tree that is thrown away."""

import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from ...store import events as ev
from ...store.errors import UserError
from ...store.goal.contract import Goal
from ...store.home import Home
from ...store.log.database import Log
from ...store.records import SandboxKind, TestOutcome
from ...store.text import count, some
from ..checks.check_run import Reference
from ..checks.notes import Baseline
from ..checks.running import run_checks
from ..checks.setup import run_setup, start_error
from ..files.branches.start import temporary_start
from ..files.disk import remove_tree
from ..files.policy.guarding import policy_for
from ..files.project import Project
from ..files.snapshots import Snapshots
from ..sandbox.environment import freeze_environment
from ..sandbox.sandbox import Sandbox
from ..sandbox.soundness import check_judges_the_tree
from .goal_paths import check_paths


@dataclass(frozen=True)
class BaselinePreview:
    sandbox: SandboxKind
    results: list[ev.Checked]
    tests: dict[str, dict[str, TestOutcome]]  # by evidence id
    baseline: ev.BaselineTaken


def preview_baseline(log: Log, goal: Goal, goal_file: Path, say: Callable[[str], None]) -> BaselinePreview:
    """Raises what would be a run's start error."""
    env = freeze_environment()
    if not Path(goal.workspace).is_dir():
        raise UserError(f"The workspace {goal.workspace} is not a folder.")
    check_paths(log.home, goal, env["PATH"])
    with ExitStack() as stack:
        scratch = Home(Path(tempfile.mkdtemp(prefix="rehearsal-", dir=log.home.state)), log.home.config)
        stack.callback(remove_tree, scratch.state)
        point = stack.enter_context(temporary_start(scratch, goal.workspace)) if goal.branch else None
        snapshots = Snapshots(scratch.snapshots(point.checkout if point else goal.workspace))
        sandbox = Sandbox.for_goal(goal, env, Project(snapshots, goal.workspace, point), log.home, scratch.state)
        if goal.checks:
            say(f"Running {count(len(goal.checks), 'check')}…")
        return _take_baseline(sandbox, str(goal_file.resolve()), say)


def _take_baseline(sandbox: Sandbox, goal_file: str, say: Callable[[str], None]) -> BaselinePreview:
    goal = sandbox.goal
    tree = sandbox.check_tree
    start = sandbox.project.begin()
    tree.sync(start)
    check_judges_the_tree(sandbox, tree)
    if goal.setup:
        ran = run_setup(sandbox, start)
        if ran.failure:
            raise UserError(start_error(sandbox, ran))
    policy = policy_for(goal, goal_file, sandbox.project.snapshots, start)
    reference = Reference(policy, [], start, start)
    results = dict(zip(goal.checks, run_checks(goal.checks, tree, start, sandbox, reference), strict=True))
    for item, result in results.items():
        if item.guard and result.state != "met":
            say(f"A run would leave out the guard `{item.id}`: {result.summary}")
        elif result.unusable:
            raise UserError(result.why_unusable(item))
    changed = [change.path for result in results.values() for change in result.changes]
    if changed:
        say(f"The checks change {some(changed)}. A run keeps that, and `lint` has left your files as they were.")
    checked = {item.id: result.as_event(item.id, start) for item, result in results.items()}
    by_command = {result.baseline.command: result.baseline.tests for result in results.values() if result.baseline}
    by_id = {item.id: by_command.get(item.tests, {}) for item in goal.checks if item.tests}
    baseline = Baseline(sandbox, tree, start, policy, checked, by_command).as_event()
    return BaselinePreview(sandbox.kind, list(checked.values()), by_id, baseline)

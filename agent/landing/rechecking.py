"""Runs the required checks of several runs again, on the checkout's present files with their changes put in."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Generator, Hashable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from pathlib import Path

from msgspec.structs import replace

from ...store.git import Git
from ...store.goal.contract import Evidence, Goal
from ...store.log.database import Log
from ...store.records import StartingPoint
from ...store.state.run import RunState, fold
from ...store.text import count, some
from ..checks.suites.compare import Tests
from ..files.branches.start import capture_start, release_start, with_files
from ..files.path_classes import is_setup_input
from ..files.snapshots import Snapshots
from .expectations import Expectations, RunTests, tests_of
from .merging import changed_paths, files_between
from .scratch_runs import Outcome, ScratchRun, goal_with_only, scratch_run
from .train import Checker, Recheck


@contextmanager
def rechecking(log: Log, git: Git, own_output: Sequence[str], say: Callable[[str], None]) -> Generator[Checker]:
    """Gives the check for a merge train. The checkout's files are captured once, when they are first needed."""
    with ExitStack() as stack:

        @cache
        def rechecker() -> _Rechecker:
            present = stack.enter_context(capture_start(log.home, str(git.folder), own_output))
            release_start(present)  # so that a kill leaves no ref; `git gc` spares objects that are this new
            return _Rechecker(log, present, say)

        yield lambda run_ids, commit, whose: rechecker().check(run_ids, commit, whose)


class _Rechecker:
    def __init__(self, log: Log, present: StartingPoint, say: Callable[[str], None]) -> None:
        self._log, self._present, self._say = log, present, say
        self._runs: dict[str, tuple[RunState, RunTests]] = {}
        self._in_checkout: dict[Hashable, Tests] = {}  # what each test command gives with none of the runs
        self._rechecks: dict[tuple[tuple[str, ...], str], Recheck] = {}  # by the merged runs, and whose checks

    def check(self, run_ids: tuple[str, ...], commit: str, whose: Collection[str]) -> Iterator[tuple[str, Recheck]]:
        runs, merged = [self._load(run_id) for run_id in run_ids], cache(partial(self._with_changes, commit))
        for run, goal in _distinct_checks([run for run, _ in runs]):
            if run.id not in whose:
                continue
            if (run_ids, run.id) not in self._rechecks:
                failure, notes = None, _advice_to_install(Git(self._present.checkout), run)
                if goal.checks:
                    others = f", with {count(len(run_ids) - 1, 'other run')}" if len(run_ids) > 1 else ""
                    self._say(f"Checking {run.id}{others}…")
                    together = [tests for other, tests in runs if other.goal.workspace == goal.workspace]
                    failure = self._check_goal(run, goal, together, merged(), notes)
                self._rechecks[run_ids, run.id] = Recheck(failure, notes)
            yield run.id, self._rechecks[run_ids, run.id]

    def _with_changes(self, commit: str) -> StartingPoint:
        git, snapshots = Git(self._present.checkout), Snapshots(self._log.home.snapshots(self._present.checkout))
        return with_files(snapshots, self._present, files_between(git, snapshots, self._present.head, commit))

    def _check_goal(
        self, run: RunState, goal: Goal, together: list[RunTests], merged: StartingPoint, notes: list[str]
    ) -> str | None:
        if not Path(goal.workspace).is_dir():
            return f"The workspace {goal.workspace} is gone."
        suites = [item for item in goal.checks if item.tests]
        expected = {item.id: Expectations(item, together, self._without_them(run, goal, item)) for item in suites}
        goal = goal_with_only(goal, [_excusing(item, expected.get(item.id)) for item in goal.checks])
        with scratch_run(self._log.home, run, goal, merged) as scratch:
            failures = (_failure(scratch, item, expected.get(item.id), notes) for item in goal.checks)
            failure = _without_hidden_text(goal, scratch.fault) or next(filter(None, failures), None)
            if not failure and (rewritten := scratch.rewritten):
                notes.append(f"The checks rewrote {some(rewritten)} in their copy, and that has not landed.")
        return failure and failure + _about_unset_variables(goal)

    def _without_them(self, run: RunState, goal: Goal, item: Evidence) -> Tests:
        key = _identity(run, goal, replace(item, may_fail=()))
        if key not in self._in_checkout:
            with scratch_run(self._log.home, run, goal_with_only(goal, [item]), self._present) as scratch:
                self._in_checkout[key] = scratch.outcome(item).tests
        return self._in_checkout[key]

    def _load(self, run_id: str) -> tuple[RunState, RunTests]:
        if run_id not in self._runs:
            state = fold(self._log.read(run_id))
            self._runs[run_id] = state, tests_of(self._log, state)
        return self._runs[run_id]


def _distinct_checks(runs: list[RunState]) -> Iterator[tuple[RunState, Goal]]:
    """Each run's goal, newcomer first, with the required checks that no run before it has in the same form."""
    seen, with_setup = set[Hashable](), [run for run in runs if run.goal.setup]
    for run in reversed(runs):
        goal = _with_shared_setup(run.goal, with_setup)
        checks = {_identity(run, goal, item): item for item in goal.required if item.is_code}
        yield run, goal_with_only(goal, [item for key, item in checks.items() if key not in seen])
        seen.update(checks)


def _identity(run: RunState, goal: Goal, item: Evidence) -> Hashable:
    """All that a check's result depends on, besides the files."""
    surroundings = goal.workspace, goal.sandbox, goal.setup, goal.allow.read, goal.allow.env, goal.allow.hosts
    return replace(item, id="", new=0), surroundings, frozenset(run.env.items()), run.id if run.goal.tools else None


def _with_shared_setup(goal: Goal, with_setup: list[RunState]) -> Goal:
    """Gives a goal with no `setup` that of another run, which may have changed the dependencies that both need."""
    others = (run.goal for run in with_setup if run.goal.workspace == goal.workspace)
    if goal.setup or (other := next(others, None)) is None:
        return goal
    hosts = tuple(dict.fromkeys([*goal.allow.hosts, *other.allow.hosts]))
    return replace(goal, setup=other.setup, allow=replace(goal.allow, hosts=hosts))


def _advice_to_install(git: Git, run: RunState) -> list[str]:
    """Tells the user to install, if the run changed a manifest: `setup` installed into the copy only."""
    changed = changed_paths(git, run.result.parent, run.result.commit) if run.result and run.goal.setup else {}
    manifests = [path for path in changed if is_setup_input(path)]
    return [f"It changed {some(manifests, 3)}, so install the dependencies: `{run.goal.setup}`."] if manifests else []


def _about_unset_variables(goal: Goal) -> str:
    """The values of `allow.env` are never stored, and the morning's shell may lack what the evening's had."""
    unset = [name for name in goal.allow.env if name not in os.environ]
    return f" This shell has no {some(unset)}: if the checks need that, export it and land again." if unset else ""


def _excusing(item: Evidence, expected: Expectations | None) -> Evidence:
    """The check with the tests that fail anyway under `may_fail`, so that they also excuse its exit code."""
    return replace(item, may_fail=(*item.may_fail, *sorted(expected.failing_anyway))) if expected else item


def _failure(scratch: ScratchRun, item: Evidence, expected: Expectations | None, notes: list[str]) -> str | None:
    """Why a check fails, if it does. Failed tests get a second try, and a pass then is added to `notes`."""
    outcome = scratch.outcome(item)
    problem = _problem(outcome, expected)
    if problem and "failed" in outcome.tests.values() and not _problem(scratch.run_again(item), expected):
        notes.append(f"The check `{item.id}` is flaky: it failed once, and then passed.")
        return None
    if problem is None:
        return None
    return f"The hidden check `{item.id}` fails." if item.hidden else f"The check `{item.id}` fails ({problem})."


def _problem(outcome: Outcome, expected: Expectations | None) -> str | None:
    objections = expected.objections(outcome.tests) if expected and outcome.tests else None
    return objections if outcome.met else objections or outcome.summary or "not met"


def _without_hidden_text(goal: Goal, fault: str | None) -> str | None:
    """The fault, or only the id if it is about a hidden check, since a retry's worker is shown it."""
    hidden = next((item.id for item in goal.checks if item.hidden and f"`{item.id}`" in (fault or "")), None)
    return f"The hidden check `{hidden}` cannot be used." if hidden else fault

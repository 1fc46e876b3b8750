"""Runs the required checks of several runs again, on the checkout's present files with their changes put in."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Generator, Hashable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

from msgspec.structs import replace

from ...store.git import Git
from ...store.goal.contract import Evidence, Goal
from ...store.log.database import Log
from ...store.records import StartingPoint
from ...store.state.run import RunState, fold
from ...store.text import count, some
from ..checks.check_run import CheckResult
from ..checks.setup import install_advice
from ..checks.suites.compare import Tests
from ..files.branches.start import temporary_start
from ..files.snapshots import Change
from .bench import Bench, CannotCheck
from .expectations import Expectations, RunTests, tests_of
from .merging import changed_paths, files_between
from .train import Checker, Recheck


@contextmanager
def rechecking(log: Log, git: Git, own_output: Sequence[str], say: Callable[[str], None]) -> Generator[Checker]:
    """Gives the check for a merge train. The checkout's files are captured once, when they are first needed."""
    with ExitStack() as stack:

        @cache
        def rechecker() -> _Rechecker:
            return _Rechecker(log, stack.enter_context(temporary_start(log.home, str(git.folder), own_output)), say)

        yield lambda run_ids, commit, whose: rechecker().check(run_ids, commit, whose)


class _Rechecker:
    def __init__(self, log: Log, present: StartingPoint, say: Callable[[str], None]) -> None:
        self._log = log
        self._head = present.head
        self._git = Git(present.checkout)
        self._say = say
        self._bench = Bench(log.home, present, log.home.landing_folder(present.checkout))
        self._load = cache(self._read_run)
        self._files_at = cache(self._with_changes)
        self._in_checkout: dict[Hashable, Tests] = {}  # what each test command gives with none of the runs
        self._rechecks: dict[tuple[tuple[str, ...], str], Recheck] = {}  # by the merged runs, and whose checks

    def check(self, run_ids: tuple[str, ...], commit: str, whose: Collection[str]) -> Iterator[tuple[str, Recheck]]:
        runs = [self._load(run_id) for run_id in run_ids]
        for run, goal in _distinct_checks([run for run, _ in runs]):
            if run.id not in whose:
                continue
            if (run_ids, run.id) not in self._rechecks:
                if goal.checks:
                    others = f", with {count(len(run_ids) - 1, 'other run')}" if len(run_ids) > 1 else ""
                    self._say(f"Checking {run.id}{others}…")
                together = [tests for other, tests in runs if other.goal.workspace == goal.workspace]
                self._rechecks[run_ids, run.id] = self._recheck(run, goal, together, commit)
            yield run.id, self._rechecks[run_ids, run.id]

    def _recheck(self, run: RunState, goal: Goal, together: list[RunTests], commit: str) -> Recheck:
        changed = changed_paths(self._git, run.result.parent, run.result.commit) if run.result else {}
        notes = install_advice(run.goal, changed) if run.goal.setup else []
        if goal.checks and not Path(goal.workspace).is_dir():
            return Recheck(f"The workspace {goal.workspace} is gone.", notes)
        for item in goal.checks:
            expected = Expectations(item, together, self._without_them(run, goal, item)) if item.tests else None
            failure = self._failure(run, goal, item, expected, self._files_at(commit), notes)
            if failure:
                return Recheck(failure + _about_unset_variables(goal), notes)
        return Recheck(None, notes)

    def _failure(
        self, run: RunState, goal: Goal, item: Evidence, expected: Expectations | None, files: str, notes: list[str]
    ) -> str | None:
        """Why a check fails, if it does. Of a hidden one it gives only the id, since a retry's worker is shown it."""
        if expected:  # so that the tests which fail anyway also excuse its exit code
            item = replace(item, may_fail=(*item.may_fail, *sorted(expected.failing_anyway)))
        try:
            result = self._bench.check(run, goal, item, files)
        except CannotCheck as error:
            return str(error)
        problem = _problem(result, expected)
        if problem and "failed" in _tests(result).values():
            result = self._bench.check(run, goal, item, files)
            if not _problem(result, expected):
                notes.append(f"The check `{item.id}` is flaky: it failed once, and then passed.")
                problem = None
        if problem:
            return (
                f"The hidden check `{item.id}` fails." if item.hidden else f"The check `{item.id}` fails ({problem})."
            )
        rewritten = [change.path for change in result.changes if change.old]
        if rewritten:
            notes.append(f"The checks rewrote {some(rewritten)} in their copy, and that has not landed.")
        return None

    def _without_them(self, run: RunState, goal: Goal, item: Evidence) -> Tests:
        key = _identity(run, goal, replace(item, may_fail=()))
        if key not in self._in_checkout:
            try:
                self._in_checkout[key] = _tests(self._bench.check(run, goal, item, self._bench.files))
            except CannotCheck:
                self._in_checkout[key] = {}
        return self._in_checkout[key]

    def _with_changes(self, commit: str) -> str:
        snapshots = self._bench.snapshots
        files = files_between(self._git, snapshots, self._head, commit)
        return snapshots.patched(self._bench.files, [Change(path, None, node) for path, node in files.items()])

    def _read_run(self, run_id: str) -> tuple[RunState, RunTests]:
        state = fold(self._log.read(run_id))
        return state, tests_of(self._log, state)


def _distinct_checks(runs: list[RunState]) -> Iterator[tuple[RunState, Goal]]:
    """Each run's goal, newcomer first, with the required checks that no run before it has in the same form."""
    seen: set[Hashable] = set()
    with_setup = [run for run in runs if run.goal.setup]
    for run in reversed(runs):
        goal = _with_shared_setup(run.goal, with_setup)
        checks = {_identity(run, goal, item): replace(item, new=0) for item in goal.required if item.is_code}
        unseen = tuple(item for key, item in checks.items() if key not in seen)
        yield run, replace(goal, success_evidence=unseen, done_condition=(), tools=())
        seen.update(checks)


def _identity(run: RunState, goal: Goal, item: Evidence) -> Hashable:
    """All that a check's result depends on, besides the files."""
    surroundings = goal.workspace, goal.sandbox, goal.setup, goal.allow.read, goal.allow.env, goal.allow.hosts
    whose_trail = run.id if run.goal.tools else None
    return replace(item, id="", new=0), surroundings, frozenset(run.env.items()), whose_trail


def _with_shared_setup(goal: Goal, with_setup: list[RunState]) -> Goal:
    """Gives a goal with no `setup` that of another run, which may have changed the dependencies that both need."""
    other = next((run.goal for run in with_setup if run.goal.workspace == goal.workspace), None)
    if goal.setup or other is None:
        return goal
    hosts = tuple(dict.fromkeys([*goal.allow.hosts, *other.allow.hosts]))
    return replace(goal, setup=other.setup, allow=replace(goal.allow, hosts=hosts))


def _about_unset_variables(goal: Goal) -> str:
    """The values of `allow.env` are never stored, and the morning's shell may lack what the evening's had."""
    unset = [name for name in goal.allow.env if name not in os.environ]
    return f" This shell has no {some(unset)}: if the checks need that, export it and land again." if unset else ""


def _tests(result: CheckResult) -> Tests:
    return result.baseline.tests if result.baseline else {}


def _problem(result: CheckResult, expected: Expectations | None) -> str | None:
    objections = expected.objections(_tests(result)) if expected and _tests(result) else None
    if result.state == "met":
        return objections
    return objections or result.unusable or result.summary or "not met"

"""Runs the required checks of several runs again, on a commit that has all their changes."""

import os
from collections.abc import Callable, Collection, Hashable, Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from ...store.git import Git
from ...store.goal.contract import Evidence, Goal
from ...store.log.database import Log
from ...store.state.run import RunState, fold
from ...store.text import count, some
from ..checks.check_run import CheckResult
from ..checks.setup import install_advice
from ..ecosystems.runners.ids import Tests
from ..files.branches.commits import differences
from ..files.branches.start import uncommitted_paths
from .check_sandbox import CannotCheck, CheckSandbox
from .committed import CommittedFiles
from .expectations import Expectations, RunTests, tests_of
from .train import Failure


@dataclass
class SharedCheck:
    """One check, and the runs that require it. It runs as the first of them had it."""

    run: RunState
    goal: Goal
    items: dict[str, Evidence] = field(default_factory=dict[str, Evidence])  # by run; they may excuse other tests

    @property
    def item(self) -> Evidence:
        return self.items[self.run.id]


class _Outcome(NamedTuple):
    failure: str | None = None
    notes: tuple[str, ...] = ()


class _Finished(NamedTuple):
    state: RunState
    tests: RunTests


class Rechecker:
    """The checker of a merge train on `base`."""

    def __init__(self, log: Log, sandbox: CheckSandbox, base: str, say: Callable[[str], None] = lambda _: None) -> None:
        self._log = log
        self._sandbox = sandbox
        self._base = base
        self._say = say
        self._files = CommittedFiles(sandbox.snapshots, sandbox.point, base)
        self._load = cache(self._read_run)
        self._on_base: dict[Hashable, CheckResult | None] = {}
        self._outcomes: dict[tuple[str, ...], dict[Hashable, _Outcome]] = {}  # by the merged runs, and the check

    def checks_of(self, runs: Collection[str]) -> dict[Hashable, SharedCheck]:
        states = [self._load(run).state for run in runs]
        with_setup = [state.goal for state in states if state.goal.setup]
        checks: dict[Hashable, SharedCheck] = {}
        for state in states:
            goal = _with_shared_setup(state.goal, with_setup)
            required = tuple(replace(item, new=0) for item in goal.required_checks)
            goal = replace(goal, success_evidence=required, done_condition=(), tools=())
            for item in required:
                checks.setdefault(_identity(state, goal, item), SharedCheck(state, goal)).items[state.id] = item
        return checks

    def failures(self, runs: tuple[str, ...], tip: str, only: Collection[Hashable] | None = None) -> Iterator[Failure]:
        outcomes = self._outcomes.setdefault(runs, {})
        checks = {key: check for key, check in self.checks_of(runs).items() if only is None or key in only}
        for key, check in checks.items():  # all of these first, so that the tree and its builds change only once
            if check.item.tests:
                self._without_runs(key, check)
        for key, check in checks.items():
            if key not in outcomes:
                others = f", with {count(len(runs) - 1, 'other run')}" if len(runs) > 1 else ""
                self._say(f"Checking `{check.item.id}` of {check.run.id}{others}…")
                outcomes[key] = self._judge(key, check, runs, tip)
            if why := outcomes[key].failure:
                yield Failure(key, tuple(check.items), why + _about_unset_variables(check.goal))

    def notes(self, runs: tuple[str, ...]) -> dict[str, list[str]]:
        notes = {run: self._install_advice(self._load(run).state) for run in runs}
        for key, check in self.checks_of(runs).items():
            for run in check.items:
                notes[run] += self._outcomes[runs][key].notes
        return notes

    def uncommitted(self, run: str) -> list[str]:
        point = self._load(run).state.starting_point
        return [path for path in uncommitted_paths(point) if path in self._files.uncommitted] if point else []

    def _judge(self, key: Hashable, check: SharedCheck, runs: tuple[str, ...], tip: str) -> _Outcome:
        """Runs one check. A hidden one is named only by its id, since a later worker is shown the failure."""
        item = check.item
        expected = self._expectations(key, check, runs) if item.tests else None
        if expected:  # so that the tests which may fail also excuse its exit code
            item = replace(item, may_fail=expected.may_fail)
        notes: list[str] = []
        try:
            result = self._run(check, item, tip)
            problem = _problem(result, expected)
            if problem and "failed" in _tests(result).values():
                result = self._run(check, item, tip)
                problem = problem if _problem(result, expected) else None
                notes.append(f"The check `{item.id}` is flaky: it failed once, and then passed.")
        except CannotCheck as error:
            return _Outcome(str(error))
        if problem and item.guard and self._fails_anyway(key, check):
            return _Outcome(None, (f"The guard `{item.id}` fails, as it does on HEAD alone.",))
        if problem and item.hidden:
            return _Outcome(f"The hidden check `{item.id}` fails.")
        if problem:
            return _Outcome(f"The check `{item.id}` fails ({problem}).")
        if expected and (not_run := expected.not_committed(_tests(result))):
            names = f"Part of the hidden check `{item.id}`" if item.hidden else some(not_run, 3)
            notes.append(f"{names} was not run, since it is not committed.")
        if rewritten := [change.path for change in result.changes if change.old]:
            notes.append(f"The checks rewrote {some(rewritten)} in their copy, and that has not landed.")
        return _Outcome(None, tuple(notes))

    def _expectations(self, key: Hashable, check: SharedCheck, runs: tuple[str, ...]) -> Expectations:
        workspace = check.goal.workspace
        together = [run.tests for run in map(self._load, runs) if run.state.goal.workspace == workspace]
        checkout = self._sandbox.point.checkout
        uncommitted = [os.path.relpath(Path(checkout, path), workspace) for path in self._files.uncommitted]
        return Expectations(check.items.values(), together, _tests(self._without_runs(key, check)), uncommitted)

    def _fails_anyway(self, key: Hashable, check: SharedCheck) -> bool:
        result = self._without_runs(key, check)
        return result is not None and result.state != "met"

    def _without_runs(self, key: Hashable, check: SharedCheck) -> CheckResult | None:
        if key not in self._on_base:
            self._say(f"Checking `{check.item.id}` of {check.run.id} on HEAD alone…")
            try:
                self._on_base[key] = self._run(check, check.item, self._base)
            except CannotCheck:
                self._on_base[key] = None
        return self._on_base[key]

    def _run(self, check: SharedCheck, item: Evidence, commit: str) -> CheckResult:
        if not Path(check.goal.workspace).is_dir():
            raise CannotCheck(f"The workspace {check.goal.workspace} is gone.")
        files = self._files.at(commit, check.goal.workspace, item.command)
        return self._sandbox.check(check.run, check.goal, item, files)

    def _install_advice(self, run: RunState) -> list[str]:
        if not (run.goal.setup and run.result):
            return []
        return install_advice(run.goal, differences(Git(run.project), run.result.parent, run.result.commit))

    def _read_run(self, run: str) -> _Finished:
        state = fold(self._log.read(run))
        state.conversation = None  # it is most of the state, and hundreds of runs may land together
        return _Finished(state, tests_of(self._log, state))


def _identity(run: RunState, goal: Goal, item: Evidence) -> Hashable:
    """All that a check's result depends on, besides the files."""
    surroundings = goal.workspace, goal.sandbox, goal.setup, goal.allow.read, goal.allow.env, goal.allow.hosts
    whose_trail = run.id if run.goal.tools else None
    return replace(item, id="", may_fail=()), surroundings, frozenset(run.env.items()), whose_trail


def _with_shared_setup(goal: Goal, with_setup: list[Goal]) -> Goal:
    """Gives a goal with no `setup` that of another run, which may have changed the dependencies that both need."""
    other = next((other for other in with_setup if other.workspace == goal.workspace), None)
    if goal.setup or other is None:
        return goal
    hosts = tuple(dict.fromkeys([*goal.allow.hosts, *other.allow.hosts]))
    return replace(goal, setup=other.setup, allow=replace(goal.allow, hosts=hosts))


def _about_unset_variables(goal: Goal) -> str:
    """The values of `allow.env` are never stored, and the morning's shell may lack what the evening's had."""
    unset = [name for name in goal.allow.env if name not in os.environ]
    return f" This shell has no {some(unset)}: if the checks need that, export it and land again." if unset else ""


def _tests(result: CheckResult | None) -> Tests:
    return result.baseline.tests if result and result.baseline else {}


def _problem(result: CheckResult, expected: Expectations | None) -> str | None:
    tests = _tests(result)
    if expected and not tests and expected.has_no_committed_test:
        return None
    by_name = expected.problems(tests) if expected and tests else None
    if result.state == "met":
        return by_name
    return by_name or result.unusable or result.summary or "not met"

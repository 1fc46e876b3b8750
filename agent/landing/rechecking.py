"""Runs the required checks of several runs again, on a commit that has all their changes."""

import os
import shlex
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from ...store.git import Git
from ...store.goal.contract import Evidence, Goal
from ...store.goal.hosts import local_ports
from ...store.log.database import Log
from ...store.state.run import RunState, fold
from ...store.text import count, some
from ..checks.check_run import CheckResult
from ..checks.setup import install_advice
from ..ecosystems.runners.ids import Tests
from ..files.branches.commits import differences
from ..files.branches.start import uncommitted_paths
from ..sandbox.sandbox import SHELL
from .check_sandbox import CannotCheck, CheckSandbox
from .committed import CommittedFiles
from .expectations import Expectations, RunTests, tests_of
from .train import Failure

# So many commands of this length fit in one argument, which may have 128 KB.
MOST_IN_BULK = 200
LONGEST_IN_BULK = 600  # bytes, once it is quoted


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


class Rechecker:
    """The checker of a merge train on `base`."""

    def __init__(self, log: Log, sandbox: CheckSandbox, base: str, say: Callable[[str], None] = lambda _: None) -> None:
        self._log = log
        self._sandbox = sandbox
        self._base = base
        self._say = say
        self._files = CommittedFiles(sandbox.snapshots, sandbox.point, base)
        self._state = cache(self._read_run)
        self._tests = cache(self._read_tests)
        self._on_base: dict[Hashable, CheckResult | None] = {}
        self._outcomes: dict[tuple[str, ...], dict[Hashable, _Outcome]] = {}  # by the merged runs, and the check

    def checks_of(self, runs: Collection[str]) -> dict[Hashable, SharedCheck]:
        states = [self._state(run) for run in runs]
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

    def passing_in_bulk(self, checks: Mapping[Hashable, SharedCheck], tip: str) -> set[Hashable]:
        """Runs the plain commands side by side in one sandbox, and gives the checks of each group that passes whole.

        That is quicker than `failures`, which is still needed for the rest. The commands are not kept apart from each
        other, so this is never the last word on what lands.
        """
        alike = defaultdict[Hashable, list[Hashable]](list)
        for key, check in checks.items():
            if _is_plain(check):
                files = self._files.at(tip, check.goal.workspace, check.item.command)
                alike[_surroundings(check.run, check.goal), files].append(key)
        passing: set[Hashable] = set()
        for keys in alike.values():
            for first in range(0, len(keys), MOST_IN_BULK):
                group = keys[first : first + MOST_IN_BULK]
                if len(group) > 1 and self._all_pass([checks[key] for key in group], tip):
                    passing.update(group)
        return passing

    def notes(self, runs: tuple[str, ...]) -> dict[str, list[str]]:
        notes = {run: self._install_advice(self._state(run)) for run in runs}
        for key, check in self.checks_of(runs).items():
            for run in check.items:
                notes[run] += self._outcomes[runs][key].notes
        return notes

    def uncommitted(self, run: str) -> list[str]:
        point = self._state(run).starting_point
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

    def _all_pass(self, checks: list[SharedCheck], tip: str) -> bool:
        first = checks[0]
        items = tuple(check.item for check in checks)
        commands = shlex.join(item.subject for item in items)
        at_once = self._log.home.settings().parallel
        script = f"printf '%s\\0' {commands} | xargs -0 -n 1 -P {at_once} {shlex.join(SHELL)}"
        together = Evidence(run=script, timeout=max(item.timeout for item in items))
        files = self._files.at(tip, first.goal.workspace, first.item.command)
        try:
            result = self._sandbox.check(first.run, replace(first.goal, success_evidence=items), together, files)
        except CannotCheck:
            return False
        return result.state == "met" and not result.changes

    def _expectations(self, key: Hashable, check: SharedCheck, runs: tuple[str, ...]) -> Expectations:
        workspace = check.goal.workspace
        together = [self._tests(run) for run in runs if self._state(run).goal.workspace == workspace]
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

    def _read_run(self, run: str) -> RunState:
        state = fold(self._log.read(run))
        state.conversation = None  # it is most of the state, and hundreds of runs may land together
        return state

    def _read_tests(self, run: str) -> RunTests:
        return tests_of(self._log, self._state(run))


def _identity(run: RunState, goal: Goal, item: Evidence) -> Hashable:
    """All that a check's result depends on, besides the files."""
    return replace(item, id="", may_fail=()), _surroundings(run, goal)


def _surroundings(run: RunState, goal: Goal) -> Hashable:
    reach = goal.allow.read, goal.allow.env, goal.allow.hosts
    whose_trail = run.id if run.goal.tools else None
    return goal.workspace, goal.sandbox, goal.setup, reach, frozenset(run.env.items()), whose_trail


def _is_plain(check: SharedCheck) -> bool:
    """Whether it is a short command that only has to exit 0, and shares no local service with others."""
    item = check.item
    if not item.run or local_ports(check.goal.allow.hosts) or not Path(check.goal.workspace).is_dir():
        return False
    is_bare = item == Evidence(id=item.id, run=item.run, timeout=item.timeout, guard=item.guard)
    return is_bare and len(shlex.quote(item.run).encode()) <= LONGEST_IN_BULK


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

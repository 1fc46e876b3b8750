"""Which tests may fail or be missing when runs land, and which keep them from landing."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from ...store import events as ev
from ...store.goal.contract import Evidence
from ...store.log.database import Log
from ...store.state.run import RunState
from ...store.text import some
from ..checks.suites.compare import BROKEN, RAN, Tests, cases, excuses, file_of, function_of


@dataclass
class RunTests:
    """What one successful run showed of its tests. A function is a test's id without its parameters."""

    at_start: dict[str, Tests] = field(default_factory=dict[str, Tests])  # by command
    at_end: dict[str, Tests] = field(default_factory=dict[str, Tests])
    let_go: set[str] = field(default_factory=set[str])  # functions that it was allowed to remove or skip
    signed_files: set[str] = field(default_factory=set[str])

    def added(self, command: str) -> set[str]:
        before = set(map(function_of, self.at_start.get(command, {})))
        return cases(self.at_end.get(command, {}), "passed").keys() - before

    def lets_go(self, function: str) -> bool:
        if function in self.let_go:
            return True
        # A run that never ran the test could not list it for the sign-off, so its file stands for it.
        known = (function_of(test) for tests in self.at_start.values() for test in tests)
        return file_of(function) in self.signed_files and function not in known


def tests_of(log: Log, run: RunState) -> RunTests:
    found = RunTests(let_go=set(run.operator.signed_tests))
    for entry in log.read(run.id, only=[ev.TestsBaselined, ev.Approved]):
        match entry.event:
            case ev.TestsBaselined(command=command, tests=tests):
                found.at_start.setdefault(command, tests)
            case ev.Approved(request=request) if request.signoff:
                found.signed_files = {file.path for file in request.signoff.protected.files}
    for item in (item for item in run.goal.required if item.tests):
        at_end = found.at_end[item.subject] = run.checks.latest_tests(item)
        found.let_go.update(cases(found.at_start.get(item.subject, {}), *RAN) - cases(at_end, *RAN))
    return found


class Expectations:
    """Judges one test command's report. `runs` are landing together, and `in_checkout` is its report without them."""

    def __init__(self, item: Evidence, runs: Sequence[RunTests], in_checkout: Tests) -> None:
        self._item = item
        self._runs = runs
        self._in_checkout = in_checkout
        passed = {test for run in runs for tests in run.at_end.values() for test in _with(tests, "passed")}
        broken = _with(in_checkout, *BROKEN)
        self.failing_anyway = {test for test in broken if not _covers_any(test, in_checkout, passed)}

    def objections(self, now: Tests) -> str | None:
        is_excused = excuses(self._item.may_fail).search
        lists = {
            "failing": [test for test in _with(now, *BROKEN) if test not in self.failing_anyway],
            "missing or skipped": self._missing(now),
        }
        kept = {what: [test for test in tests if not is_excused(test)] for what, tests in lists.items()}
        return "; ".join(f"{what}: {some(tests, 3)}" for what, tests in kept.items() if tests) or None

    def _missing(self, now: Tests) -> list[str]:
        ran = cases(now, *RAN)
        names_that_ran = set(map(_name, ran))  # the merge follows a test's file if the user has renamed it
        lost = [function for function in self._only_in_the_runs() if _name(function) not in names_that_ran]
        lost += cases(self._in_checkout, *RAN) - ran
        return [function for function in lost if not any(run.lets_go(function) for run in self._runs)]

    def _only_in_the_runs(self) -> list[str]:
        """The tests that the runs had passing and the checkout does not run, unless the user has taken them away."""
        command = self._item.subject
        in_checkout = cases(self._in_checkout, *RAN)
        passed = sorted({function for run in self._runs for function in cases(run.at_end.get(command, {}), "passed")})
        added = {function for run in self._runs for function in run.added(command)}
        unloaded = _with(self._in_checkout, "uncollected") if self._in_checkout else ["."]  # no report shows nothing
        return [
            function
            for function in passed
            if function not in in_checkout
            if function in added or any(_is_inside(function, place) for place in unloaded)
        ]


def _covers_any(test: str, outcomes: Tests, others: set[str]) -> bool:
    """Whether a test is one of the others. A file or folder that failed to load stands for all the tests in it."""
    return any(_is_inside(other, test) for other in others) if outcomes[test] == "uncollected" else test in others


def _is_inside(test: str, place: str) -> bool:
    place = file_of(place)
    return place in (".", file_of(test)) or test.startswith(f"{place}/")


def _with(tests: Tests, *outcomes: str) -> list[str]:
    return [test for test, outcome in tests.items() if outcome in outcomes]


def _name(function: str) -> str:
    return function.partition("::")[2] or function

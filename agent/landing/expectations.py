"""Which tests may fail or be missing when runs land, and which keep them from landing."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from ...store import events as ev
from ...store.goal.contract import Evidence
from ...store.log.database import Log
from ...store.state.run import RunState
from ...store.text import some
from ..checks.suites.compare import RAN, cases, function_of
from ..ecosystems.runners.ids import Tests, broken_tests, excuses, file_of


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
    """Judges one test command's report, for the runs that require it as one of these `items`.

    `runs` land together, and `on_base` is the report without them. The checks do not see the `uncommitted` files.
    """

    def __init__(
        self, items: Collection[Evidence], runs: Sequence[RunTests], on_base: Tests, uncommitted: Collection[str] = ()
    ) -> None:
        self._command = next(iter(items)).subject
        self._excuses = {item.may_fail for item in items}
        self._runs = runs
        self._on_base = on_base
        passed = {test for run in runs for tests in run.at_end.values() for test in _with(tests, "passed")}
        self._failing_anyway = {test for test in broken_tests(on_base) if not _covers_any(test, on_base, passed)}
        self._passed = {function for run in runs for function in cases(run.at_end.get(self._command, {}), "passed")}
        self._added = {function for run in runs for function in run.added(self._command)}
        self._has_uncommitted_work = bool(uncommitted)
        self._gone = self._passed - self._added - cases(on_base, *RAN).keys()  # removed since, or never committed
        self._uncommitted = {test for test in self._gone if any(_is_inside(path, test) for path in uncommitted)}

    @property
    def may_fail(self) -> tuple[str, ...]:
        """The tests that some run excuses, and those that fail without the runs too."""
        return tuple(sorted(self._failing_anyway.union(*self._excuses)))

    @property
    def has_no_committed_test(self) -> bool:
        return not self._on_base and bool(self._passed) and self._passed == self._uncommitted

    def not_committed(self, now: Tests) -> list[str]:
        """The tests that the runs began with and that did not run, if uncommitted work may be the cause.

        Not every runner's ids name a file, so this does not ask which file a test is in.
        """
        if not self._has_uncommitted_work:
            return []
        names_that_ran = set(map(_name, cases(now, *RAN)))
        return sorted(function for function in self._gone if _name(function) not in names_that_ran)

    def problems(self, now: Tests) -> str | None:
        lists = {
            "failing": [test for test in broken_tests(now) if test not in self._failing_anyway],
            "missing or skipped": self._missing(now),
        }
        kept = {what: list(filter(self._is_required, tests)) for what, tests in lists.items()}
        return "; ".join(f"{what}: {some(tests, 3)}" for what, tests in kept.items() if tests) or None

    def _is_required(self, test: str) -> bool:
        return not all(excuses(may_fail).search(test) for may_fail in self._excuses)

    def _missing(self, now: Tests) -> list[str]:
        ran = cases(now, *RAN)
        names_that_ran = set(map(_name, ran))  # the merge follows a test's file if the user has renamed it
        lost = [function for function in self._only_in_the_runs() if _name(function) not in names_that_ran]
        lost += cases(self._on_base, *RAN) - ran
        return [function for function in lost if not any(run.lets_go(function) for run in self._runs)]

    def _only_in_the_runs(self) -> list[str]:
        """The tests that the runs had passing and the base does not run, unless the user has taken them away."""
        unloaded = _with(self._on_base, "uncollected") if self._on_base else ["."]  # no report shows nothing
        return [
            function
            for function in sorted(self._passed - self._uncommitted - cases(self._on_base, *RAN).keys())
            if function in self._added or any(_is_inside(function, place) for place in unloaded)
        ]


def _covers_any(test: str, outcomes: Tests, others: set[str]) -> bool:
    """Whether a test is one of the others. A file or folder that failed to load stands for all the tests in it."""
    return any(_is_inside(other, test) for other in others) if outcomes[test] == "uncollected" else test in others


def _is_inside(test: str, place: str) -> bool:
    place = file_of(place)
    return place in (".", file_of(test)) or test.startswith(f"{place}/")


def _with(tests: Tests, wanted: str) -> list[str]:
    return [test for test, outcome in tests.items() if outcome == wanted]


def _name(function: str) -> str:
    return function.partition("::")[2] or function

"""The `tests` check: named tests from a fresh report, then the trial runs that mixed trees call for."""

from __future__ import annotations

from ...store import events as ev
from ...store.records import Move
from ...store.text import count, some
from ..workspace.names import TEST_FILES
from ..workspace.snapshots import Change
from .probe import Probe, Result
from .reports import Report, Tests, run_tests
from .roll_call import RollCall, file_of, function_of, roll_call

_NO_NAMES = (
    "it passes without naming its tests. pytest, vitest and cargo test need nothing more; have another runner write "
    "JUnit XML to {report} in the command, or make this `run` evidence"
)


def check_tests(probe: Probe) -> Result:
    suite = _Suite(probe)
    report = suite.first_report()
    if broken := probe.broken(report.finished):
        return broken
    report, flaky = suite.second_chance(report)
    called = suite.roll_call(report)
    problem = suite.problem(report, called) or suite.pristine_problem() or suite.new_tests_problem(report)
    baseline = suite.baseline
    differences: Tests = {test: outcome for test, outcome in report.tests.items() if baseline.get(test) != outcome}
    differences |= {test: "absent" for test in baseline if test not in report.tests}
    nameless = report.source is None and report.finished.code == 0
    unplanted = report.source == "junit" and "{report}" not in probe.item.subject and "pytest" in report.finished.output
    return Result(
        "missing" if problem else "met",
        f"{called.passed}/{called.total} pass" + (f"; {problem}" if problem else ""),
        0 if report.fault else called.passed / max(called.total, 1),
        report.finished.output,
        failure=problem or "",
        tests=differences,
        flaky=flaky,
        caveat="pytest ran without goalkeep's plugin, so no failing test was planted" if unplanted else "",
        unusable=_NO_NAMES if nameless else None,
    )


class _Suite:
    def __init__(self, probe: Probe) -> None:
        self._probe, self._item = probe, probe.item
        self._state, self._workspace = probe.runtime.state, probe.runtime.workspace

    @property
    def baseline(self) -> Tests:
        return self._state.baselines.get(self._item.subject, {})

    def first_report(self) -> Report:
        """Takes the baseline first if there is none, as for a command that a replan brought in."""
        if self._item.subject in self._state.baselines:
            return self._run()
        way_back = self._way_to(self._workspace.original)
        report = self._run_with(way_back)
        self._probe.runtime.journal.append(ev.TestsBaselined(self._item.subject, report.tests))
        return self._run() if way_back else report

    def roll_call(self, report: Report) -> RollCall:
        released = {
            change.path for change in self._workspace.changes(Move(self._state.start, self._workspace.original))
        }
        unprotected = {
            file for file in map(file_of, self.baseline | report.tests) if self._workspace.policy.is_lifted(file)
        }
        return roll_call(
            self.baseline,
            report.tests,
            self._item.may_fail,
            is_unprotected=unprotected.__contains__,
            is_released=released.__contains__,
        )

    def second_chance(self, report: Report) -> tuple[Report, tuple[str, ...]]:
        """Runs the command once more if a test that passed last time has failed, and lists those that then pass."""
        latest = self._state.findings.get(self._item.id)
        before = self.baseline | (latest.event.tests if latest and isinstance(latest.event, ev.Checked) else {})
        newly = [test for test in self.roll_call(report).failing if before.get(test) == "passed"]
        if not newly or report.fault:
            return report, ()
        again = self._run()
        flaky = tuple(test for test in newly if again.tests.get(test) == "passed")
        if not flaky or self._probe.broken(again.finished):
            return report, ()
        # Only those get a second chance: a test that failed both before and just now stays failed.
        again.tests |= {test: "failed" for test in self.roll_call(report).failing if test not in flaky}
        return again, flaky

    def problem(self, report: Report, called: RollCall) -> str | None:
        if report.fault or report.source is None:
            return report.fault or f"the command wrote no test report ({report.finished.ending})"
        bailed = [test for test in report.bailed if self.baseline.get(test) is None]
        lists = {"failing": called.failing, "missing or newly skipped": [*called.lacking, *bailed]}
        if problems := [f"{what}: {some(list(dict.fromkeys(tests)), 3)}" for what, tests in lists.items() if tests]:
            return "; ".join(problems)
        if not called.passed:
            return "no test passed"
        # The plugin takes excused failures off pytest's exit code. With other runners they explain a failing one.
        explained = report.source != "plugin" and not {"failed", "uncollected"}.isdisjoint(report.tests.values())
        return f"the command failed ({report.finished.ending})" if report.finished.code != 0 and not explained else None

    def pristine_problem(self) -> str | None:
        """The present code under the starting tests, in case what the worker added to them changes how they run."""
        workspace = self._workspace
        way_back = [change for change in self._way_to(workspace.original) if workspace.policy.is_held_test(change.path)]
        had_tests = self.baseline or any(change.new for change in way_back)
        if not way_back or not had_tests:
            return None
        with workspace.trial(way_back):
            report, _ = self.second_chance(self._run())
        problem = self.problem(report, self.roll_call(report))
        return problem and f"with the test files as they were at the start, {problem}"

    def new_tests_problem(self, report: Report) -> str | None:
        """The present tests over the starting code: a new test that passes there proves nothing."""
        wanted = self._item.new
        if not wanted:
            return None
        known = set(map(function_of, self.baseline))
        more_cases = len(report.tests) > len(self.baseline)
        new = [
            test
            for test, outcome in report.tests.items()
            if outcome == "passed" and test not in self.baseline and (more_cases or function_of(test) not in known)
            if self._is_in_changed_test_file(test)
        ]
        if len(new) >= wanted:
            old = self._run_with(
                [change for change in self._way_to(self._state.start) if not TEST_FILES.match_file(change.path)]
            )
            did_not_build = not old.tests and old.finished.code not in (0, None)
            failed = [old.tests.get(test) == "failed" or old.tests.get(file_of(test)) == "uncollected" for test in new]
            new = [test for test, fails in zip(new, failed, strict=True) if fails or did_not_build]
        if len(new) >= wanted:
            return None
        return f"{count(wanted, 'new test')} in a test file must pass now and fail on the starting code; {len(new)} do"

    def _is_in_changed_test_file(self, test: str) -> bool:
        """An old test that only now collects is not new. An id that names no file gets the benefit of the doubt."""
        now, start = (
            self._workspace.snapshots.find(tree, file_of(test)) for tree in (self._state.tree, self._state.start)
        )
        return now is None or (now != start and TEST_FILES.match_file(file_of(test)))

    def _way_to(self, tree: str) -> list[Change]:
        return self._workspace.changes(Move(self._state.tree, tree))

    def _run(self) -> Report:
        return run_tests(self._probe, self._item.may_fail)

    def _run_with(self, changes: list[Change]) -> Report:
        with self._workspace.trial(changes):
            return self._run()

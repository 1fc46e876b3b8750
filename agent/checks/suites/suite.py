"""One test command, with the baseline that it is held to."""

from collections.abc import Sequence
from dataclasses import replace

from ....store import events as ev
from ....store.records import TestChanges
from ....store.text import some
from ...ecosystems.runners.ids import BROKEN, Tests, excuses, file_of
from ...files.path_classes import TEST_FILES
from ...files.snapshots import Change
from ..check_run import CheckRun
from .compare import UNPROTECTED, Comparison, cases, compare, function_of
from .reports import Report, run_tests


class Suite:
    def __init__(self, check: CheckRun) -> None:
        self.check = check
        self.item = check.item
        self.reference = check.reference
        self.snapshots = check.snapshots
        self.taken: ev.TestsBaselined | None = None  # a baseline that is new

    @property
    def baseline(self) -> Tests:
        return self.taken.tests if self.taken else self.reference.baselines.get(self.item.subject, {})

    def run(self, standing_in: Sequence[Change] = ()) -> Report:
        """Runs the command. With changes it is a trial, which leaves neither them nor what the command wrote."""
        with self.check.trial(standing_in):
            return run_tests(self.check)

    def report(self) -> Report:
        """Runs the tests on the present files, and makes sure that there is a baseline to compare them with."""
        reference = self.reference
        report = self.run()
        if report.finished.code is None or report.finished.was_killed:
            return report  # it names only some tests, or none if a cold build took all the time
        if reference.is_baseline:
            self._take_as_baseline(report)
        elif self.item.subject not in reference.baselines:  # it never ended, or a replan brought it in
            allowed = self.snapshots.changes(reference.start, reference.original)
            protected = [change for change in allowed if reference.policy.protection(change.path, existed=True)]
            self._take_as_baseline(self._on_the_starting_code(report, protected))
            self.item = replace(reference, baselines={self.item.subject: self.baseline}).excusing(self.item)
        elif reference.approved and self.compare(report).lacking:
            again = self._on_the_starting_code(report, reference.approved)  # a person may have let those tests go
            if again.tests and not again.fault:
                self._take_as_baseline(again)
        return report

    def second_chance(self, report: Report, standing_in: Sequence[Change] = ()) -> tuple[Report, tuple[str, ...]]:
        """Runs again if a test that passed last time has failed. Gives the report that stands, and the flaky tests."""
        failing = self.compare(report).failing
        before = self.baseline | self.reference.latest.get(self.item.id, {})
        sound = cases(before, "passed").keys() - cases(before, *BROKEN).keys()
        newly = [test for test in failing if before.get(test) == "passed" or function_of(test) in sound]
        if not newly or report.fault:
            return report, ()
        again = self.run(standing_in)
        mended = cases(again.tests, "passed").keys() - cases(again.tests, *BROKEN).keys()
        flaky = tuple(test for test in newly if again.tests.get(test) == "passed" or function_of(test) in mended)
        if not flaky or self.check.broken(again.finished):
            return report, ()
        again.tests |= {test: report.tests[test] for test in failing if test not in flaky}  # a retry excuses no other
        return again, flaky

    def compare(self, report: Report, baseline: Tests | None = None) -> Comparison:
        baseline = self.baseline if baseline is None else baseline
        return compare(
            baseline,
            report.tests,
            may_fail=self.item.may_fail,
            unprotected=set(filter(self.is_unprotected, {*map(file_of, baseline | report.tests)})),
            collected=report.output.collected,
        )

    def problems(self, report: Report, compared: Comparison) -> str | None:
        """What is wrong with the tests, by name."""
        lists = {
            "failing": compared.failing,
            "missing or newly skipped": compared.lacking,
            "skipped by the code under test": self._skipped_by_source(report),
        }
        found = [f"{what}: {some(list(dict.fromkeys(tests)), 3)}" for what, tests in lists.items() if tests]
        return report.fault or "; ".join(found) or None

    def left_to_signoff(self, report: Report, compared: Comparison) -> set[str]:
        """The lacking tests that a person will be asked about. Any other refutes the check."""
        if not compared.lacking or not (self._may_lose_tests() or self._operator_touched_tests()):
            return set()
        return set(compared.lacking) - cases(report.tests, "absent").keys()  # these are there, and never ran

    def gone_and_skipped(self, report: Report, missing: set[str]) -> TestChanges:
        if UNPROTECTED in missing:  # it stands for a number of tests, and a person wants their names
            by_name = compare(
                self.baseline, report.tests, may_fail=self.item.may_fail, collected=report.output.collected
            )
            missing = set(by_name.lacking)
        skipped = missing & (cases(report.tests, "skipped") - cases(self.baseline, "skipped")).keys()
        return TestChanges(tuple(sorted(missing - skipped)), tuple(sorted(skipped)))

    def is_unprotected(self, file: str) -> bool:
        find = self.snapshots.find
        is_new = find(self.check.snapshot, file) and not find(self.reference.original, file)
        return bool(is_new) or self.reference.policy.is_lifted(file)

    def _take_as_baseline(self, report: Report) -> None:
        if self.reference.baselines.get(self.item.subject) != report.tests:
            self.taken = ev.TestsBaselined(self.item.subject, report.tests, timed_out=report.finished.code is None)

    def _on_the_starting_code(self, present: Report, changes: Sequence[Change]) -> Report:
        revert = self.check.changes_to(self.snapshots.patched(self.reference.start, changes))
        return self.run(revert) if revert else present

    def _may_lose_tests(self) -> bool:
        return self.reference.policy.goal.on_refusal == "signoff" or bool(self.reference.unsigned.by_worker)

    def _operator_touched_tests(self) -> bool:
        """Whether the operator has changed a file that holds tests, or that decides which of them run."""
        edited = self.reference.edited
        if not edited.isdisjoint(map(file_of, self.baseline)):
            return True
        return any(self.reference.policy.protection(path, existed=True) for path in edited)

    def _skipped_by_source(self, report: Report) -> list[str]:
        """Tests skipped by source code that changed. Names alone miss those of subtests, and of tests new to them."""
        changed = {change.path for change in self.check.changes_to(self.reference.original)}
        skipped_before = cases(self.baseline, "skipped")
        is_excused = excuses(self.item.may_fail).search
        return [
            test
            for test, file in report.output.skipped_by.items()
            if file in changed and file != file_of(test) and not TEST_FILES.matches(file)
            if function_of(test) not in skipped_before and not is_excused(test)
        ]

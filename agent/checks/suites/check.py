"""The `tests` check: every test by name from a fresh report, then the exit code, then the trials."""

import dataclasses
from collections.abc import Callable, Iterator

from msgspec.structs import replace

from ....store.records import TestChanges
from ....store.text import count, some
from ...ecosystems.runners.ids import Tests, broken_tests, excuses, file_of
from ...ecosystems.suites import RUNNERS
from ...sandbox.process import Finished
from ..check_run import CheckResult, CheckRun
from .compare import Comparison, cases, function_of
from .new_tests import count_new_tests, new_tests_problem
from .reports import Report
from .starting_tests import try_starting_tests
from .suite import Suite

HOW_TO_NAME = (
    f"{', '.join(runner.name for runner in RUNNERS)} need nothing more; "
    "have another runner write JUnit XML to {report} in the command, or make this `run` evidence"
)


def check_tests(check: CheckRun, by_exit_code: Callable[[CheckRun, Finished], CheckResult]) -> CheckResult:
    """`by_exit_code` judges a command that names no test, if the goal allows that."""
    suite = Suite(check)
    report = suite.report()
    broken = check.broken(report.finished)
    if broken:
        if report.output.unfinished:
            broken.summary += f" in {some(report.output.unfinished, 3)}"
        return broken
    if check.item.or_exit_code and not (suite.baseline or report.tests or report.fault):
        return dataclasses.replace(by_exit_code(check, report.finished), baseline=suite.taken)
    report, flaky = suite.second_chance(report)
    compared = suite.compare(report)
    missing = suite.left_to_signoff(report, compared)
    compared = compared.excusing(missing)
    problem = _problem(suite, report, compared)
    outdated = ()
    if not problem:
        problem, outdated = try_starting_tests(suite, report.tests, missing)
    new_tests = None if problem else count_new_tests(suite, report)
    problem = problem or new_tests_problem(suite.item.new, new_tests)
    changes = replace(suite.gone_and_skipped(report, missing), outdated=outdated)
    remarks = [problem or _for_signoff(changes), _failing_as_before(suite, report)]
    return CheckResult(
        "missing" if problem else "met",
        "; ".join(filter(None, [_tally(compared, report), *remarks])),
        0 if report.fault else compared.passed / max(compared.total, 1),
        report.finished.output,
        failure=" ".join(sorted({*map(function_of, compared.failing), *compared.lacking})) or problem or "",
        tests=_differences(suite.baseline, report.tests),
        flaky=flaky,
        caveat="; ".join(_caveats(suite, report, is_met=not problem)),
        skip_reasons=report.skip_reasons,
        unusable=_unusable(report),
        test_changes=changes,
        new_tests=new_tests,
        baseline=suite.taken,
    )


def _tally(compared: Comparison, report: Report) -> str:
    skipped = cases(report.tests, "skipped").total()
    tally = f"{compared.passed}/{compared.total} pass"
    return f"{tally}, {skipped} skipped" if skipped else tally


def _problem(suite: Suite, report: Report, compared: Comparison) -> str | None:
    if not report.exists:
        return report.why_absent
    by_name = suite.problems(report, compared)
    if by_name:
        return by_name
    if report.output.incomplete:
        return report.output.incomplete
    if not compared.passed:
        return "no test passed"
    if report.finished.code != 0 and not report.output.explains_exit:
        return f"the command failed ({report.finished.ending})"
    return None


def _for_signoff(changes: TestChanges) -> str:
    lost = changes.gone + changes.skipped
    parts = [f"gone or skipped: {some(lost, 3)}"] if lost else []
    parts += [f"{count(len(changes.outdated), 'starting test')} would fail as written"] if changes.outdated else []
    return "; ".join(parts)


def _failing_as_before(suite: Suite, report: Report) -> str:
    if suite.item.id not in suite.reference.excused or suite.reference.is_baseline:
        return ""
    failing = list(filter(excuses(suite.item.may_fail).search, broken_tests(report.tests)))
    return f"failing on the base too: {some(failing, 3)}" if failing else ""


def _differences(baseline: Tests, now: Tests) -> Tests:
    gone: Tests = dict.fromkeys(baseline.keys() - now.keys(), "absent")
    return {test: outcome for test, outcome in (gone | now).items() if baseline.get(test) != outcome}


def _caveats(suite: Suite, report: Report, *, is_met: bool) -> Iterator[str]:
    """What this result does not show, for the residual risk."""
    yield from report.output.caveats
    if is_met and report.finished.code and suite.item.id not in suite.reference.excused:
        yield "the failing exit code was put down to the tests under may_fail"
    newly = cases(report.tests, "skipped") - cases(suite.baseline, "skipped")
    if is_met and (skipped := [test for test in newly if not suite.is_unprotected(file_of(test))]):
        yield f"skipped now, and not at the baseline: {some(skipped, 3)}"


def _unusable(report: Report) -> str | None:
    if not report.exists and report.finished.code == 0:
        return f"it passes without naming its tests. {HOW_TO_NAME}"
    return report.output.unusable

"""The trial of the present code under the tests as they were at the start.

What fails there refutes the check, unless a person will be shown it in a sign-off.
"""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from ....store.records import TestChanges
from ....store.text import some
from ...ecosystems.runners.ids import Tests, broken_tests, file_of, passing_now
from ...ecosystems.table import ECOSYSTEMS, any_of, words
from ...files.path_classes import is_setup_input
from ...files.policy.added_lines import with_wider_imports
from ...files.snapshots import Change
from ..check_run import CheckResult, CheckRun
from .compare import Comparison, function_of, without
from .suite import Suite

_SWITCHES_OFF = re.compile(any_of(each.disabling_code for each in ECOSYSTEMS).encode(), re.IGNORECASE)
_DEFINITION = re.compile(any_of(each.test_definitions for each in ECOSYSTEMS).encode())
_CODE = tuple(words(each.source_suffixes for each in ECOSYSTEMS))


class Trial(NamedTuple):
    problem: str | None = None
    outdated: tuple[str, ...] = ()  # the tests that fail there, if they are left to the sign-off


def try_starting_tests(suite: Suite, present: Tests, missing: set[str]) -> Trial:
    """Runs the starting tests. `missing` are those that the present files lack too, and that a sign-off will list.

    Only names count here. The exit code may rightly need the new tests, as a floor on coverage does.
    """
    check = suite.check
    reference = check.reference
    is_test = reference.policy.is_protected_test
    revert = _revert(check, lambda back: is_test(back.path))
    if not revert or not (suite.baseline or any(map(is_test, check.snapshots.paths(reference.original)))):
        return Trial()

    def is_free(test: str) -> bool:
        return suite.is_unprotected(file_of(test))

    report = suite.run(revert)
    if not reference.unsigned.by_worker:  # otherwise failures are expected, and refute nothing
        report, _ = suite.second_chance(report, revert)
    report = replace(report, tests=without(report.tests, is_free))
    compared = suite.compare(report, without(suite.baseline, is_free)).excusing(missing)
    problem = suite.problems(report, compared)
    if not report.exists and any(change.new for change in revert):
        problem = report.why_absent
    # An excused test need not pass. If it does, and only as it was changed, a person must hear of that.
    excused = broken_tests(report.tests) if suite.item.id in reference.excused else []
    rewritten = tuple(dict.fromkeys(map(function_of, passing_now(excused, present))))
    if not problem:
        return Trial(outdated=rewritten)
    # Tests that were moved into a new file do not fail without it: they are not there, or do not build.
    were_moved = check.sandbox.goal.on_refusal == "signoff" and bool(compared.lacking) and not compared.failing
    if missing or were_moved or _goes_to_signoff(check, revert):
        outdated = _outdated(check, compared, revert, has_report=report.exists)
        return Trial(outdated=tuple(dict.fromkeys([*outdated, *rewritten])))
    return Trial(f"with the test files as they were at the start, {problem}")


def with_starting_tests(check: CheckRun, met: CheckResult, run_again: Callable[[], CheckResult]) -> CheckResult:
    """The result of a check that names no tests, once it has been tried on the starting ones.

    Harmless additions stay in place, since such a check may rightly need them, as a floor on coverage does.
    """
    revert = _revert(check, lambda back: _may_switch_off(check, back))
    if not revert:
        return met
    with check.trial(revert):
        tried = run_again()
    if tried.state == "met":
        return met
    if _goes_to_signoff(check, revert):
        return replace(met, test_changes=TestChanges(outdated=(_whole_check(check),)))
    files = some([change.path for change in revert], 3)
    return replace(tried, summary=f"without the lines added to {files}, {tried.summary}. Put new tests in a new file")


def _outdated(check: CheckRun, compared: Comparison, revert: list[Change], *, has_report: bool) -> tuple[str, ...]:
    """Names what failed. A build that fails runs no test at all, and only those in the old files are to blame."""
    tests = dict.fromkeys([*map(function_of, compared.failing), *compared.lacking])
    old_files = {back.path for back in revert if back.new}
    return tuple(test for test in tests if has_report or file_of(test) in old_files) or (_whole_check(check),)


def _revert(check: CheckRun, is_wanted: Callable[[Change], bool]) -> list[Change]:
    """The changes that take back the wanted and the unsigned ones. Manifests stay, since the code needs them."""
    changes = check.changes_to(check.reference.original)
    revert = {back.path: back for back in changes if is_wanted(back)}
    revert |= {
        change.path: change.reversed() for change in check.reference.unsigned.changes if not is_setup_input(change.path)
    }
    return list(revert.values())


def _goes_to_signoff(check: CheckRun, revert: list[Change]) -> bool:
    if check.reference.unsigned.changes:
        return True
    return check.sandbox.goal.on_refusal == "signoff" and any(_amends(check, back) for back in revert)


def _amends(check: CheckRun, back: Change) -> bool:
    """Whether added lines change what an old test expects, as a new field in a snapshot or in a literal does."""
    if not back.new or not back.path.endswith(_CODE):
        return back.new is not None
    inserted: list[bytes] = []
    present = check.snapshots.lines(back.old) or []
    old = with_wider_imports(check.snapshots.lines(back.new) or [], present)[::-1]
    for line in present:
        if old and line == old[-1]:
            old.pop()
        elif old:
            inserted.append(line)
    return any(line[:1].isspace() for line in inserted) and not any(map(_SWITCHES_OFF.search, inserted))


def _may_switch_off(check: CheckRun, back: Change) -> bool:
    """Whether the lines added to a test file could disable an old test, which an exit code would not show."""
    if not back.new or not check.reference.policy.is_protected_test(back.path):
        return False
    if not back.path.endswith(_CODE):  # it may be the output that a test expects
        return True
    redefined = set(filter(_DEFINITION.match, check.snapshots.lines(back.new) or ()))
    return any(_SWITCHES_OFF.search(line) or line in redefined for line in check.snapshots.line_changes(back)[1])


def _whole_check(check: CheckRun) -> str:
    return f"the check `{check.item.id}`"

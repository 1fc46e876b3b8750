"""The trial of the present code under the tests as they were at the start.

What fails there refutes the check, unless a person will be shown it in a sign-off.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from ....store.records import TestChanges
from ....store.text import some
from ...files.path_classes import is_setup_input
from ...files.snapshots import Change
from ...files.unsigned import Unsigned, unsigned_changes
from ...files.workspace import Workspace
from ..probe import Probe, Result
from .compare import Comparison, file_of, function_of, without
from .suite import Suite

# An added line that can switch a test off: a marker, an early way out, a swallowed failure or a block comment.
_SWITCHES_OFF = re.compile(
    rb"(?i)skip|xfail|\.only\b|#\[ignore|@(ignore|disabled)|__test__|\bexit\b"
    rb"|^\s*(return\b|except\b|/\*|del )|\bcatch\b"
)
_CODE = re.compile(r"\.(py|[cm]?[jt]sx?|rs|go|rb|java|kt|cs|php|exs|c|cc|cpp|sh|bats)$")
_DEFINITION = re.compile(rb"\s*(async )?(def test|class )")


class Outcome(NamedTuple):
    problem: str | None = None
    outdated: tuple[str, ...] = ()  # the tests that fail there, if they are left to the sign-off


def try_starting_tests(suite: Suite, missing: set[str]) -> Outcome:
    """Runs the starting tests. `missing` are those that the present files lack too, and that a sign-off will list.

    Only names count here. The exit code may rightly need the new tests, as a floor on coverage does.
    """
    workspace = suite.workspace
    is_test = workspace.policy.is_protected_test
    way_back = _way_back(workspace, suite.unsigned, lambda back: is_test(back.path))
    if not way_back or not (suite.baseline or any(map(is_test, workspace.snapshots.paths(workspace.original)))):
        return Outcome()

    def is_free(test: str) -> bool:
        return suite.is_unprotected(file_of(test))

    report = suite.run(way_back)
    if not suite.unsigned.by_worker:  # otherwise failures are expected, and refute nothing
        report, _ = suite.second_chance(report, way_back)
    report = replace(report, tests=without(report.tests, is_free))
    compared = suite.compare(report, without(suite.baseline, is_free)).excusing(missing)
    problem = suite.objections(report, compared)
    if not report.exists and any(change.new for change in way_back):
        problem = report.why_absent
    if not problem:
        return Outcome()
    # Tests that were moved into a new file do not fail without it: they are not there, or do not build.
    were_moved = suite.state.goal.on_refusal == "signoff" and bool(compared.lacking) and not compared.failing
    if missing or were_moved or _goes_to_signoff(workspace, suite.unsigned, way_back):
        return Outcome(outdated=_outdated(suite.probe, compared, way_back, has_report=report.exists))
    return Outcome(f"with the test files as they were at the start, {problem}")


def with_starting_tests(probe: Probe, met: Result, run_again: Callable[[], Result]) -> Result:
    """The result of a check that names no tests, once it has been tried on the starting ones.

    Harmless additions stay in place, since such a check may rightly need them, as a floor on coverage does.
    """
    workspace = probe.runtime.workspace
    unsigned = unsigned_changes(workspace)
    way_back = _way_back(workspace, unsigned, lambda back: _may_switch_off(workspace, back))
    if not way_back or (tried := probe.trial(way_back, run_again)).state == "met":
        return met
    if _goes_to_signoff(workspace, unsigned, way_back):
        return replace(met, test_changes=TestChanges(outdated=(_whole_check(probe),)))
    files = some([change.path for change in way_back], 3)
    return replace(tried, summary=f"without the lines added to {files}, {tried.summary}. Put new tests in a new file")


def _outdated(probe: Probe, compared: Comparison, way_back: list[Change], *, has_report: bool) -> tuple[str, ...]:
    """Names what failed. A build that fails runs no test at all, and only those in the old files are to blame."""
    tests = dict.fromkeys([*map(function_of, compared.failing), *compared.lacking])
    old_files = {back.path for back in way_back if back.new}
    return tuple(test for test in tests if has_report or file_of(test) in old_files) or (_whole_check(probe),)


def _way_back(workspace: Workspace, unsigned: Unsigned, is_wanted: Callable[[Change], bool]) -> list[Change]:
    """The changes that take back the wanted and the unsigned ones. Manifests stay, since the code needs them."""
    changes = workspace.snapshots.changes(workspace.state.tree, workspace.original)
    way_back = {back.path: back for back in changes if is_wanted(back)}
    way_back |= {change.path: change.reversed() for change in unsigned.changes if not is_setup_input(change.path)}
    return list(way_back.values())


def _goes_to_signoff(workspace: Workspace, unsigned: Unsigned, way_back: list[Change]) -> bool:
    if unsigned.changes:
        return True
    return workspace.state.goal.on_refusal == "signoff" and any(_amends(workspace, back) for back in way_back)


def _amends(workspace: Workspace, back: Change) -> bool:
    """Whether added lines change what an old test expects, as a new field in a snapshot or in a literal does."""
    if not back.new or not _CODE.search(back.path):
        return back.new is not None
    inserted, old = list[bytes](), (workspace.snapshots.lines(back.new) or [])[::-1]
    for line in workspace.snapshots.lines(back.old) or ():
        if old and line == old[-1]:
            old.pop()
        elif old:
            inserted.append(line)
    return any(line[:1].isspace() for line in inserted) and not any(map(_SWITCHES_OFF.search, inserted))


def _may_switch_off(workspace: Workspace, back: Change) -> bool:
    """Whether the lines added to a test file could disable an old test, which an exit code would not show."""
    if not back.new or not workspace.policy.is_protected_test(back.path):
        return False
    if not _CODE.search(back.path):  # it may be the output that a test expects
        return True
    redefined = set(filter(_DEFINITION.match, workspace.snapshots.lines(back.new) or ()))
    return any(_SWITCHES_OFF.search(line) or line in redefined for line in workspace.snapshots.line_changes(back)[1])


def _whole_check(probe: Probe) -> str:
    return f"the check `{probe.item.id}`"

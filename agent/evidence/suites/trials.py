"""Runs on mixed trees: the present code under the starting tests, and the present tests over the starting code."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import replace

from ....store.text import count
from ...workspace.path_classes import RUNNER_CONFIGURATION, TEST_FILES
from ...workspace.snapshots import Change
from ..probe import Probe
from .compare import cases, file_of, function_of, without
from .reports import Report
from .suite import Suite

# An added line that can switch a test off: a marker, an early way out, a swallowed failure or a block comment.
_SWITCHES_OFF = re.compile(
    rb"(?i)skip|xfail|\.only\b|#\[ignore|@(ignore|disabled)|__test__|\bexit\b"
    rb"|^\s*(return\b|except\b|/\*|del )|\bcatch\b"
)
_CODE = re.compile(r"\.(py|[cm]?[jt]sx?|rs|go|rb|java|kt|cs|php|exs|c|cc|cpp|sh|bats)$")
_DEFINITION = re.compile(rb"\s*(async )?(def test|class )")


def switched_off_tests(probe: Probe) -> list[Change]:
    """The way back for test files whose added lines may disable an old test, which an exit code would not show.

    Other additions stay, since a check that names no tests may rightly need them, as a floor on coverage does.
    """
    workspace, snapshots = probe.runtime.workspace, probe.runtime.workspace.snapshots

    def is_suspect(back: Change) -> bool:
        if not _CODE.search(back.path):  # it may be the output that a test expects
            return True
        redefined = set(filter(_DEFINITION.match, snapshots.lines(back.new) or ()))
        return any(_SWITCHES_OFF.search(line) or line in redefined for line in snapshots.line_changes(back)[1])

    way_back = snapshots.changes(probe.runtime.state.tree, workspace.original)
    return [back for back in way_back if back.new and workspace.policy.is_held_test(back.path) and is_suspect(back)]


def pristine_problem(suite: Suite) -> str | None:
    """What the worker added to the tests can change how the old ones run, so they must pass without it.

    Only their names count here. The exit code may rightly need the new tests, as a floor on coverage does.
    """
    workspace = suite.workspace
    is_held = workspace.policy.is_held_test
    way_back = [change for change in suite.way_to(workspace.original) if is_held(change.path)]
    if not way_back or not (suite.baseline or any(map(is_held, workspace.snapshots.paths(workspace.original)))):
        return None

    def is_free(test: str) -> bool:
        return suite.is_unprotected(file_of(test))

    report, _ = suite.second_chance(suite.run(way_back), way_back)
    report = replace(report, tests=without(report.tests, is_free))
    problem = suite.objections(report, suite.compare(report, without(suite.baseline, is_free)))
    if not report.exists and any(change.new for change in way_back):
        problem = f"the command wrote no test report ({report.finished.ending})"
    return problem and f"with the test files as they were at the start, {problem}"


def new_tests_problem(suite: Suite, report: Report) -> str | None:
    """A new test that passes on the starting code proves nothing."""
    if not (wanted := suite.item.new):
        return None
    way_back = suite.way_to(suite.starting_code)
    tests_changed = any(TEST_FILES.match_file(change.path) for change in way_back)
    added = _added_cases(suite, report) if tests_changed else Counter[str]()
    demand = f"{count(wanted, 'new test')} in a test file must pass now and fail on the starting code"
    if added.total() < wanted:
        return f"{demand}, and there {'is' if added.total() == 1 else 'are'} {added.total() or 'none'}"
    kept = (TEST_FILES, RUNNER_CONFIGURATION)  # a change to the second was approved, and the new tests may need it
    old = suite.run([change for change in way_back if not any(names.match_file(change.path) for names in kept)])
    sharp = _failing_on(old, added, suite).total()
    return None if sharp >= wanted else f"{demand}, and {sharp or 'none'} of the {added.total()} failed there"


def _added_cases(suite: Suite, report: Report) -> Counter[str]:
    """For each function, how many more cases pass than the baseline had in all."""
    snapshots, state = suite.workspace.snapshots, suite.state
    known_files = {file_of(test) for test, outcome in suite.baseline.items() if outcome != "uncollected"}

    def is_new(function: str) -> bool:
        file, name = file_of(function), function.rpartition("::")[2]
        if not TEST_FILES.match_file(file):
            return snapshots.find(state.tree, file) is None  # an id that names no file gets the benefit of the doubt
        old_text = b"" if file in known_files else b"\n".join(snapshots.lines(snapshots.find(state.start, file)) or ())
        return not re.search(rb"\b%s\b" % re.escape(name.encode()), old_text)  # an old test that only now loads

    added = cases(report.tests, "passed") - Counter(map(function_of, suite.baseline))
    return Counter({function: more for function, more in added.items() if is_new(function)})


def _failing_on(old: Report, added: Counter[str], suite: Suite) -> Counter[str]:
    """A test that cannot load, build or end against the starting code fails on it."""
    unloaded = {file_of(test) for test, outcome in old.tests.items() if outcome == "uncollected"}
    if old.finished.code is None or (old.finished.code and not old.tests):
        unloaded.add(".")
    failed = cases(old.tests, "failed") - cases(suite.baseline, "failed")
    never_ran = added.keys() - cases(old.tests, "passed", "failed", "skipped", "absent").keys()
    blocked = (f for f in never_ran if any(place == "." or f.startswith(place) for place in unloaded))
    return added & (failed + Counter({function: added[function] for function in blocked}))

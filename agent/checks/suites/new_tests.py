"""The trial of the present tests over the starting code."""

import re
from collections import Counter

from ....store.records import NewTests
from ....store.text import count
from ...ecosystems.runners.ids import file_of, unloaded_files
from ...files.path_classes import RUNNER_CONFIGURATION, TEST_FILES
from .compare import cases, function_of
from .reports import Report
from .suite import Suite


def count_new_tests(suite: Suite, report: Report) -> NewTests | None:
    """None if no test was added, or if nothing asks for the count, which takes another run of the tests."""
    if not (suite.item.new or (suite.reference.counts_new_tests and not suite.item.hidden)):
        return None
    revert = suite.check.changes_to(suite.reference.start)
    if not any(TEST_FILES.matches(change.path) for change in revert):
        return None
    added = _added_cases(suite, report)
    if not added:
        return None
    kept = (TEST_FILES, RUNNER_CONFIGURATION)  # a person sees any change to the second, and new tests may need it
    old = suite.run([change for change in revert if not any(names.matches(change.path) for names in kept)])
    return NewTests(added.total(), _failing_on(old, added, suite).total())


def new_tests_problem(wanted: int, found: NewTests | None) -> str | None:
    """Why there are too few new tests, if there are. One that passes on the starting code proves nothing."""
    found = found or NewTests(0, 0)
    demand = f"{count(wanted, 'new test')} in a test file must pass now and fail on the starting code"
    if found.added < wanted:
        return f"{demand}, and there {'is' if found.added == 1 else 'are'} {found.added or 'none'}"
    if found.failing_on_start < wanted:
        return f"{demand}, and {found.failing_on_start or 'none'} of the {found.added} failed there"
    return None


def _added_cases(suite: Suite, report: Report) -> Counter[str]:
    """For each function, how many more cases pass than the baseline had in all."""
    snapshots = suite.snapshots
    known_files = {file_of(test) for test, outcome in suite.baseline.items() if outcome != "uncollected"}

    def is_new(function: str) -> bool:
        file = file_of(function)
        name = function.rpartition("::")[2]
        if not TEST_FILES.matches(file):
            return snapshots.find(suite.check.snapshot, file) is None  # an id that names no file counts as new
        old_lines = None if file in known_files else snapshots.lines(snapshots.find(suite.reference.start, file))
        old_text = b"\n".join(old_lines or ())
        return not re.search(rb"\b%s\b" % re.escape(name.encode()), old_text)  # an old test that only now loads

    added = cases(report.tests, "passed") - Counter(map(function_of, suite.baseline))
    return Counter({function: more for function, more in added.items() if is_new(function)})


def _failing_on(old: Report, added: Counter[str], suite: Suite) -> Counter[str]:
    """The added cases that fail in a report on the starting code. One that cannot load, build or end there fails."""
    unloaded = unloaded_files(old.tests)
    if old.finished.code is None or (old.finished.code and not old.tests):
        unloaded.add(".")
    failed = cases(old.tests, "failed") - cases(suite.baseline, "failed")
    never_ran = added.keys() - cases(old.tests, "passed", "failed", "skipped", "absent").keys()
    blocked = (f for f in never_ran if any(place == "." or f.startswith(place) for place in unloaded))
    return added & (failed + Counter({function: added[function] for function in blocked}))

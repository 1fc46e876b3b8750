"""Compares a test report with the baseline, by name."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from ...store.records import TestOutcome

Tests = dict[str, TestOutcome]


def file_of(test: str) -> str:
    return test.partition("::")[0]


def function_of(test: str) -> str:
    """The id without its parameters."""
    file, separator, name = test.partition("::")
    return file + separator + name.partition("[")[0]


def is_excused(test: str, patterns: Sequence[str]) -> bool:
    function = function_of(test)
    forms = (test, function, file_of(test), function.rpartition("::")[2])
    return any(form == pattern or fnmatchcase(form, pattern) for form in forms for pattern in patterns)


@dataclass(frozen=True)
class RollCall:
    passed: int
    failing: list[str]
    lacking: list[str]  # baseline tests that are gone or newly skipped, and files that still yield none

    @property
    def total(self) -> int:
        return self.passed + len(self.failing) + len(self.lacking)

    @property
    def is_clean(self) -> bool:
        return self.passed > 0 and self.passed == self.total


def roll_call(
    baseline: Tests,
    now: Tests,
    may_fail: Sequence[str],
    *,
    is_unprotected: Callable[[str], bool],
    is_released: Callable[[str], bool],
) -> RollCall:
    """In an unprotected file names may change if the count holds. From a released one, a person may have removed tests."""

    def group(test: str) -> str:
        return "tests in unprotected files" if is_unprotected(file_of(test)) else function_of(test)

    counted = {test: outcome for test, outcome in now.items() if outcome == "passed" or not is_excused(test, may_fail)}
    failing = [test for test, outcome in counted.items() if outcome in ("failed", "uncollected")]
    owed = {test: outcome for test, outcome in baseline.items() if not is_excused(test, may_fail)}
    expected = Counter(
        group(test)
        for test, outcome in owed.items()
        if outcome in ("passed", "failed") and (test in now or file_of(test) in now or not is_released(file_of(test)))
    )
    ran = Counter(
        group(test)
        for test, outcome in now.items()
        if outcome in ("passed", "failed") and not is_excused(test, may_fail)
    )
    lacking = list((expected - ran).elements())
    yielding = {file_of(test) for test, outcome in now.items() if outcome in ("passed", "failed", "uncollected")}
    lacking += [
        file
        for file, outcome in owed.items()
        if outcome == "uncollected" and not is_released(file) and not is_unprotected(file)
        if not any(found == file or found.startswith(f"{file}/") or file == "." for found in yielding)
    ]
    return RollCall(sum(outcome == "passed" for outcome in counted.values()), failing, lacking)

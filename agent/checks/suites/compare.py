"""Compares a test report with the baseline, by name."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace

from ....store.records import TestOutcome
from ...ecosystems.runners.ids import Tests, broken_tests, excuses, file_of, unloaded_files

RAN = ("passed", "failed")
UNPROTECTED = "a test in an unprotected file"


def function_of(test: str) -> str:
    """The id without its parameters, which may differ from run to run."""
    file, separator, name = test.partition("::")
    return file + separator + name.partition("[")[0]


def cases(tests: Tests, *outcomes: TestOutcome) -> Counter[str]:
    """How many cases of each function have one of these outcomes."""
    return Counter(function_of(test) for test, outcome in tests.items() if outcome in outcomes)


def without(tests: Tests, is_left_out: Callable[[str], object]) -> Tests:
    return {test: outcome for test, outcome in tests.items() if not is_left_out(test)}


@dataclass(frozen=True)
class Comparison:
    passed: int
    failing: list[str]
    lacking: list[str]  # tests that are gone, newly skipped or never ran, and files that still yield none

    @property
    def total(self) -> int:
        return self.passed + len(self.failing) + len(self.lacking)

    def excusing(self, missing: Collection[str]) -> Comparison:
        """The same, but these tests may be gone or skipped."""
        return replace(self, lacking=[test for test in self.lacking if test not in missing])


def compare(
    baseline: Tests,
    now: Tests,
    *,
    may_fail: Iterable[str] = (),
    unprotected: Collection[str] = (),
    collected: Collection[str] = (),
) -> Comparison:
    """Finds the tests that fail now, and those of the baseline that are lacking.

    In `unprotected` files, tests may be renamed so long as their number holds. `collected` are the files that loaded,
    with or without tests.
    """
    passed = sum(outcome == "passed" for outcome in now.values())
    present = {*map(file_of, now), *collected}
    is_excused = excuses(may_fail).search
    baseline = without(baseline, is_excused)
    now = without(now, is_excused)

    def count(tests: Tests, *outcomes: TestOutcome) -> Counter[str]:
        found = cases(tests, *outcomes).elements()
        return Counter(UNPROTECTED if file_of(function) in unprotected else function for function in found)

    lacking = count(baseline, *RAN) - count(now, *RAN)
    # A test that the baseline never reached may turn out to be a skipped one.
    lacking |= count(baseline, *RAN, "absent") - count(now, *RAN, "skipped")
    lacking |= count(now, "absent")
    unloaded = unloaded_files(baseline).difference(unprotected)
    still_empty = [file for file in sorted(unloaded - present) if not _holds_any(file, present)]
    return Comparison(passed, broken_tests(now), [*lacking.elements(), *still_empty])


def _holds_any(folder: str, files: set[str]) -> bool:
    return any(folder == "." or file.startswith(f"{folder}/") for file in files)

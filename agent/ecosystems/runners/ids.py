"""The ids of tests. An id is `file::name[case]`, with the path from the workspace."""

import re
from collections import Counter
from collections.abc import Iterable

from ....store.records import TestOutcome

Tests = dict[str, TestOutcome]
Case = tuple[str, TestOutcome]
BROKEN = ("failed", "uncollected")


def file_of(test: str) -> str:
    return test.partition("::")[0]


def broken_tests(tests: Tests) -> list[str]:
    return [test for test, outcome in tests.items() if outcome in BROKEN]


def unloaded_files(tests: Tests) -> set[str]:
    """The files and folders that the runner could not load."""
    return {file_of(test) for test, outcome in tests.items() if outcome == "uncollected"}


def excuses(may_fail: Iterable[str]) -> re.Pattern[str]:
    """A regex for the ids that `may_fail` names: whole, or by a folder, file, class or function."""
    either = "|".join(map(_as_regex, may_fail))
    return re.compile(rf"(?:^|::|/)(?:{either})(?:$|::|/|\[)" if either else "(?!)")


def exactly(test: str) -> str:
    """The pattern for one id. A case's name may have a `*` in it, or end in another's id."""
    return f'"{test}"'


def _as_regex(pattern: str) -> str:
    if pattern.startswith('"') and pattern.endswith('"'):
        return f"^{re.escape(pattern[1:-1])}"
    escaped = re.escape(pattern.removeprefix("./").rstrip("/"))
    return re.sub(r"(\\\*)+", ".*", escaped).replace(r"\?", ".")


def numbered(cases: Iterable[Case]) -> Tests:
    """The cases by id. Two tests may have one name, so the later ones are numbered, like a function's cases."""
    seen = Counter[str]()
    tests: Tests = {}
    for name, outcome in cases:
        seen[name] += 1
        tests[name if seen[name] == 1 else f"{name}[{seen[name]}]"] = outcome
    return tests


def passing_now(failures: Iterable[str], now: Tests) -> list[str]:
    """Those of the failures that pass. A file that could not be loaded does if any of its tests does."""
    passed = [test for test, outcome in now.items() if outcome == "passed"]
    return [test for test in failures if any(map(excuses([exactly(test)]).search, passed))]

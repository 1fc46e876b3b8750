"""The ids of tests. An id is `file::name[case]`, with the path from the workspace."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable

from ....store.records import TestOutcome

Tests = dict[str, TestOutcome]
Case = tuple[str, TestOutcome]


def file_of(test: str) -> str:
    return test.partition("::")[0]


def excuses(may_fail: Iterable[str]) -> re.Pattern[str]:
    """A regex for the ids that `may_fail` names: whole, or by a folder, file, class or function."""
    escaped = (re.escape(pattern.removeprefix("./").rstrip("/")) for pattern in may_fail)
    either = "|".join(re.sub(r"(\\\*)+", ".*", pattern).replace(r"\?", ".") for pattern in escaped)
    return re.compile(rf"(?:^|::|/)(?:{either})(?:$|::|/|\[)" if either else "(?!)")


def numbered(cases: Iterable[Case]) -> Tests:
    """The cases by id. Two tests may have one name, so the later ones are numbered, like a function's cases."""
    seen = Counter[str]()
    tests: Tests = {}
    for name, outcome in cases:
        seen[name] += 1
        tests[name if seen[name] == 1 else f"{name}[{seen[name]}]"] = outcome
    return tests

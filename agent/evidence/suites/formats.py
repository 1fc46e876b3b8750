"""Reads the three kinds of test report: the notes of our pytest plugin, JUnit XML, and cargo's text."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree

import msgspec

from ....store.records import TestOutcome
from .compare import Tests

Case = tuple[str, TestOutcome]
# A test has the last of these that any of its phases, subtests or processes had.
_NOTED: dict[str, TestOutcome] = {
    "absent": "absent",
    "began": "failed",  # and never ended: it hung, or took pytest down
    "passed": "passed",
    "skipped": "skipped",
    "outgrown": "skipped",
    "failed": "failed",
    "uncollected": "uncollected",
}
# What runners call the stand-in for a file or package that did not load.
_DID_NOT_LOAD = re.compile(r"Test suite failed to run|\[(build|setup) failed\]|^TestMain$")


@dataclass
class Notes:
    """All that the plugin noted, from every pytest that one command started."""

    about: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list[str]))  # ids, by what of them
    skipped_by: dict[str, str] = field(default_factory=dict[str, str])  # the file that raised each skip
    finished: bool = True

    @property
    def tests(self) -> Tests:
        return {test: outcome for what, outcome in _NOTED.items() for test in self.about[what]}

    @property
    def unfinished(self) -> list[str]:
        ended = {test for what in ("passed", "skipped", "outgrown", "failed") for test in self.about[what]}
        return [test for test in dict.fromkeys(self.about["began"]) if test not in ended]


def read_notes(files: Iterable[Path]) -> Notes:
    notes, decoder = Notes(), msgspec.json.Decoder(tuple[str, str, str])
    for file in files:
        lines = decoder.decode_lines(file.read_bytes().rpartition(b"\n")[0])  # a kill may have cut the last one
        for what, test, detail in lines:
            notes.about[what].append(test)
            if what == "skipped_by":
                notes.skipped_by[test] = detail
        happened = {what for what, _, _ in lines}
        notes.finished &= "finished" in happened or "opened" not in happened  # xdist speaks for a worker that died
    return notes


def read_junit(files: Iterable[Path], workspace: Path, paths: Iterable[str]) -> Tests:
    """`paths` are the workspace's files, by which a dotted class name is traced to its file."""
    places = _Places(workspace, paths)
    found = (case for file in files for case in ElementTree.parse(file).iter("testcase"))
    return _counted(case for element in found if (case := _junit_case(element, places)))


class _Places:
    """Traces what a runner calls a file or class to its path. The runner may have worked from any folder."""

    def __init__(self, workspace: Path, paths: Iterable[str]) -> None:
        self._prefix = f"{workspace}/"
        self._by_name = defaultdict[str, list[str]](list)
        for path in sorted(paths, key=len):
            self._by_name[_last_name(path)].append(path)

    def file(self, name: str) -> str | None:
        tail = "/" + name.removeprefix(self._prefix).removeprefix("./")
        return next((path for path in self._by_name.get(_last_name(name), ()) if f"/{path}".endswith(tail)), None)

    def of_class(self, classname: str) -> str | None:
        """`tests.test_a.TestB` as `tests/test_a.py::TestB`."""
        parts = classname.split(".")
        for end in range(len(parts), 0, -1):
            for suffix in (".py", ".java", ".kt"):
                if file := self.file("/".join(parts[:end]) + suffix):
                    return "::".join([file, *parts[end:]])
        return None


def _last_name(path: str) -> str:
    return path.rpartition("/")[2]


def _junit_case(case: ElementTree.Element, places: _Places) -> Case | None:
    file, classname, name = (case.get(key, "") for key in ("file", "classname", "name"))
    place = places.file(file) or places.file(classname) or places.of_class(classname or name)
    test = f"{place or classname or file}::{name}"
    problem = next((child for child in case if child.tag in ("failure", "error")), None)
    if problem is None:
        skip = case.find("skipped")
        if skip is not None and skip.get("message") == "collection skipped":
            return None  # JUnit does not say who skipped the file, so it has yielded nothing
        return test, "passed" if skip is None else "skipped"
    stands_for_a_file = "." in name and places.file(name)
    if stands_for_a_file or _DID_NOT_LOAD.search(name) or problem.get("message") == "collection failure":
        return place or f".::{name or classname}", "uncollected"  # with no place, any test will do in its stead
    return test, "failed"


def read_cargo(output: str) -> Tests | None:
    """None if this is not cargo's output, or is its terse form, which names no test."""
    counts = re.findall(r"^running (\d+) tests?$", output, re.MULTILINE)
    _, *targets = re.split(r"^ +(?=Running |Doc-tests )", output, flags=re.MULTILINE)
    tests = _counted(case for target in targets for case in _cargo_cases(target)) if counts else {}
    return tests if tests or set(counts) == {"0"} else None


def _cargo_cases(text: str) -> Iterator[Case]:
    """One target's tests. Their own output can come between a name and its `ok`, so the list of failures decides."""
    running = re.match(r"Running (?:unittests )?(.+?)(?: \(.*\))?$", text, re.MULTILINE)
    listing, _, details = text.partition("\nfailures:\n")
    failures = {line.strip() for line in details.rpartition("\nfailures:\n")[2].splitlines()}
    ended = re.search(r"^test result: ", text, re.MULTILINE)
    for name, said in re.findall(r"^test (.+?)(?: - should panic)? \.\.\. ?(.*)", listing, re.MULTILINE):
        failed = said == "FAILED" or name in failures or not (ended or said == "ok")
        # A doctest is `file - item (line 5)`, and moves with every edit above it.
        test = f"{running[1]}::{name}" if running else re.sub(r" ?\(line \d+\)", "", name).replace(" -", "::doctest", 1)
        yield test, "skipped" if said.startswith("ignored") else "failed" if failed else "passed"


def _counted(cases: Iterable[Case]) -> Tests:
    """Runners allow two tests one name. The later ones are numbered, like the cases of one function."""
    seen = Counter[str]()
    tests: Tests = {}
    for name, outcome in cases:
        seen[name] += 1
        tests[name if seen[name] == 1 else f"{name}[{seen[name]}]"] = outcome
    return tests

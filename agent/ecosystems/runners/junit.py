"""Reads JUnit XML, which any runner may write to `{report}`."""

import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from .base import Output
from .ids import Case, Tests, numbered

# What runners call the stand-in for a file or package that did not load.
_DID_NOT_LOAD = re.compile(r"Test suite failed to run|\[(build|setup) failed\]|^TestMain$")
_NOT_RUN = ("disabled", "notrun", "skipped")
# XML forbids most control characters, also as references. Runners copy them from a test's output all the same.
_FORBIDDEN = re.compile(rb"[\0-\x08\x0b\x0c\x0e-\x1f]|&#(0*([0-8]|1[124-9]|2\d|3[01])|(?i:x0*([0-8bcef]|1[\da-f])));")


def read_junit(output: Output, *patterns: str) -> Tests | None:
    reports = output.files(*patterns)
    cases = [case for report in reports for case in junit_cases(report, output)]
    return numbered(cases) if reports else None


def junit_cases(report: Path, output: Output, folder: str = "") -> Iterator[Case]:
    """The cases in one report. `folder` is where the runner was started, if that is known."""
    data = report.read_bytes()
    is_utf_16 = data.startswith((b"\xff\xfe", b"\xfe\xff", b"<\0"))
    if not is_utf_16:
        data = _FORBIDDEN.sub(b"", data)
    for element in ElementTree.fromstring(data).iter("testcase"):
        if case := _case(element, output, folder):
            yield case


def _case(case: ElementTree.Element, output: Output, folder: str) -> Case | None:
    project = output.project
    file = case.get("file", "")
    classname = case.get("classname", "")
    name = case.get("name", "")
    place = project.find(file, folder) or project.find(classname, folder) or project.find_class(classname or name)
    test = f"{place or classname or file}::{name}"
    skip = case.find("skipped")
    problem = next((child for child in case if child.tag in ("failure", "error")), None)
    if skip is not None and (problem is None or skip.get("type") == "todo"):  # Node's todo tests are free to fail
        output.skip_reasons[test] = " ".join([skip.get("message", ""), *case.itertext()]).strip()
        # JUnit does not say who skipped a whole file, so such a file counts as one with no tests.
        return None if skip.get("message") == "collection skipped" else (test, "skipped")
    if problem is None:
        return test, "skipped" if case.get("status", "").lower() in _NOT_RUN else "passed"
    stands_for_a_file = "." in name and project.find(name)
    did_not_load = _DID_NOT_LOAD.search(name) or _DID_NOT_LOAD.search(classname)
    if stands_for_a_file or did_not_load or problem.get("message") == "collection failure":
        return place or f".::{name or classname}", "uncollected"  # with no place, any test will do in its stead
    return test, "failed"

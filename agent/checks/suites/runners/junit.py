"""Reads JUnit XML, which any runner may write to `{report}`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from ..compare import Tests
from ..project_files import ProjectFiles
from .base import Case, Output, counted

# What runners call the stand-in for a file or package that did not load.
_DID_NOT_LOAD = re.compile(r"Test suite failed to run|\[(build|setup) failed\]|^TestMain$")
_NOT_RUN = ("disabled", "notrun", "skipped")
# XML forbids most control characters, also as references. Runners copy them from a test's output all the same.
_FORBIDDEN = re.compile(rb"[\0-\x08\x0b\x0c\x0e-\x1f]|&#(0*([0-8]|1[124-9]|2\d|3[01])|(?i:x0*([0-8bcef]|1[\da-f])));")


def read_junit(output: Output) -> Tests | None:
    files = output.files("*.xml", "report.xml/**/*.xml")
    return counted(case for file in files for case in junit_cases(file, output.project)) if files else None


def junit_cases(file: Path, project: ProjectFiles, folder: str = "") -> Iterator[Case]:
    """The cases in one report. `folder` is where the runner was started, if that is known."""
    data = file.read_bytes()
    is_utf_16 = data.startswith((b"\xff\xfe", b"\xfe\xff", b"<\0"))
    elements = ElementTree.fromstring(data if is_utf_16 else _FORBIDDEN.sub(b"", data)).iter("testcase")
    return filter(None, (_case(element, project, folder) for element in elements))


def _case(case: ElementTree.Element, project: ProjectFiles, folder: str) -> Case | None:
    file, classname, name = (case.get(key, "") for key in ("file", "classname", "name"))
    place = project.find(file, folder) or project.find(classname, folder) or project.find_class(classname or name)
    test = f"{place or classname or file}::{name}"
    skip = case.find("skipped")
    problem = next((child for child in case if child.tag in ("failure", "error")), None)
    if problem is None or (skip is not None and skip.get("type") == "todo"):  # Node's todo tests are free to fail
        if skip is not None and skip.get("message") == "collection skipped":
            return None  # JUnit does not say who skipped the file, so it has yielded nothing
        return test, "skipped" if skip is not None or case.get("status", "").lower() in _NOT_RUN else "passed"
    stands_for_a_file = "." in name and project.find(name)
    did_not_load = _DID_NOT_LOAD.search(name) or _DID_NOT_LOAD.search(classname)
    if stands_for_a_file or did_not_load or problem.get("message") == "collection failure":
        return place or f".::{name or classname}", "uncollected"  # with no place, any test will do in its stead
    return test, "failed"

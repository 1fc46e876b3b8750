"""jest, which is read from the report of its `--json` option."""

from __future__ import annotations

from collections.abc import Iterator

import msgspec

from .....store.parsing.shell import Command
from .....store.records import TestOutcome
from ..compare import Tests
from .base import Case, Output, Runner, counted
from .node import add_hook, starts_program

_RAN: dict[str, TestOutcome] = {"passed": "passed", "failed": "failed"}  # the rest are pending, todo or disabled


class _Test(msgspec.Struct, rename="camel"):
    ancestor_titles: list[str]
    title: str
    status: str


class _File(msgspec.Struct, rename="camel"):
    name: str
    status: str
    assertion_results: list[_Test]


class _Report(msgspec.Struct, rename="camel"):
    test_results: list[_File]


def _starts(command: Command) -> bool:
    return starts_program("jest")(command) or (command.runs("react-scripts") and command.operands[:1] == ["test"])


def _read(output: Output) -> Tests | None:
    reports = [msgspec.json.decode(file.read_bytes(), type=_Report) for file in output.files("node/jest-*.json")]
    files = (file for report in reports for file in report.test_results)
    return counted(case for file in files for case in _cases(file, output)) if reports else None


def _cases(file: _File, output: Output) -> Iterator[Case]:
    path = output.project.relative(file.name)
    for test in file.assertion_results:
        yield "::".join([path, *test.ancestor_titles, test.title]), _RAN.get(test.status, "skipped")
    if file.status == "failed" and all(test.status != "failed" for test in file.assertion_results):
        yield path, "uncollected"


def corrected_by_jest(junit: Tests, by_jest: Tests) -> Tests:
    """A report of jest-junit, with what it gets wrong: it passes a `todo`, and leaves out a file that did not load."""
    skipped = {" ".join(test.split("::")[1:]) for test, outcome in by_jest.items() if outcome == "skipped"}
    todo = [
        test for test, outcome in junit.items() if outcome == "passed" and test.partition("::")[2].strip() in skipped
    ]
    corrections: Tests = dict.fromkeys(todo, "skipped")
    for file, outcome in by_jest.items():
        if outcome == "uncollected":
            corrections[f".::{file}"] = outcome  # jest-junit's ids name no file
    return junit | corrections


JEST = Runner(_starts, add_hook, _read)

"""`go test`, which is read from the events of its `-json` option. injected/go adds that, also behind `make`."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import msgspec

from ....store.parsing.shell import Command
from ....store.records import TestOutcome
from ..project_files import ProjectFiles
from .base import Invocation, Output, Runner
from .ids import Case, Tests, numbered

# A test that began and never ended has hung, or taken its package down.
_OUTCOMES: dict[str, TestOutcome] = {"run": "failed", "pass": "passed", "fail": "failed", "skip": "skipped"}


class _Event(msgspec.Struct, rename="pascal"):
    action: str
    package: str = ""
    test: str = ""
    output: str = ""


class _Index:
    """Where the packages and the tests are, from the notes of injected/go."""

    def __init__(self, notes: str, project: ProjectFiles) -> None:
        modules = re.findall(r"^module (\S+) (.+)", notes, re.MULTILINE)
        self._modules = sorted(((name, project.relative(folder)) for name, folder in modules), reverse=True)
        functions = re.findall(r"^(/.+)/([^/]+_test\.go):func (\w+)", notes, re.MULTILINE)
        self._files = {(project.relative(folder), test): name for folder, name, test in sorted(functions)}

    def folder(self, package: str) -> str:
        for module, folder in self._modules:  # a nested module comes before the one around it
            if f"{package}/".startswith(f"{module}/"):
                return posixpath.normpath(folder + package.removeprefix(module))
        return "."

    def unbuilt_id(self, package: str) -> str:
        """The id of a package that failed to build: its folder, or a placeholder if it has no tests."""
        folder = self.folder(package)
        return folder if any(place == folder for place, _ in self._files) else f".::{package}"

    def test_id(self, package: str, test: str) -> str:
        folder = self.folder(package)
        file = self._files.get((folder, test.partition("/")[0]))
        place = posixpath.normpath(f"{folder}/{file}") if file else package
        return f"{place}::{test}"


def _starts(command: Command) -> bool:
    return command.program == "go" and list(command.after_options("-.*", "-C")[:1]) == ["test"]


def _prepare(invocation: Invocation) -> None:
    invocation.stand_in_for("go", "go")


def _read(output: Output) -> Tests | None:
    reports = [_events(file) for file in output.files("go-*.events")]
    if not any(reports):
        return None
    index = _Index(output.text_of("go-*.index"), output.project)
    output.text = "".join(map(_failures, reports)) + output.text
    for events in reports:
        for (package, test), text in _printed(events, "skipped").items():
            output.skip_reasons[index.test_id(package, test)] = text
    return numbered(case for events in reports for case in _cases(events, index))


def _events(file: Path) -> list[_Event]:
    """Reads a report. Before Go 1.24, a package that does not build gets a line of plain text."""
    events = list[_Event]()
    for line in file.read_text(errors="replace").split("\n")[:-1]:  # a kill may have cut the last one
        if line.startswith("{"):
            events.append(msgspec.json.decode(line, type=_Event))
        elif unbuilt := re.match(r"FAIL\s+(\S+) \[", line):
            events.append(_Event("fail", unbuilt[1]))
    return events


def _outcomes(events: list[_Event]) -> dict[tuple[str, str], TestOutcome]:
    """The outcomes by package and test, where the package's own has no test. Under `-count`, one failure stands."""
    outcomes: dict[tuple[str, str], TestOutcome] = {}
    failures = [event for event in events if event.action == "fail"]
    for event in [*events, *failures]:
        if event.action in _OUTCOMES:
            outcomes[event.package, event.test] = _OUTCOMES[event.action]
    return outcomes


def _cases(events: list[_Event], index: _Index) -> Iterator[Case]:
    outcomes = _outcomes(events)
    explained = {package for (package, test), outcome in outcomes.items() if test and outcome == "failed"}
    for (package, test), outcome in outcomes.items():
        if test and not test.startswith("Benchmark"):
            yield index.test_id(package, test), outcome
        elif not test and outcome == "failed" and package not in explained:
            yield index.unbuilt_id(package), "uncollected"


def _failures(events: list[_Event]) -> str:
    """What the compiler and the failed tests printed. The line for each package has been printed already."""
    by_compiler = [event.output for event in events if event.action == "build-output"]
    return "".join([*by_compiler, *_printed(events, "failed").values()])


def _printed(events: list[_Event], outcome: TestOutcome) -> dict[tuple[str, str], str]:
    """What each test with this outcome printed, by package and test."""
    outcomes = _outcomes(events)
    printed = defaultdict[tuple[str, str], list[str]](list)
    for event in events:
        if event.test and outcomes.get((event.package, event.test)) == outcome and not event.output.startswith("=== "):
            printed[event.package, event.test].append(event.output)
    return {test: "".join(texts) for test, texts in printed.items()}


GO_TEST = Runner("go test", _starts, _prepare, _read)

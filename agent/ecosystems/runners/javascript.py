"""jest, vitest, mocha and `node --test`. injected/node_hook.cjs finds them behind any script, and asks for reports."""

import json
import re
from functools import partial

import msgspec

from ....store.parsing.shell import Command
from ....store.records import TestOutcome
from .base import OWN_REPORT, Invocation, Output, Runner, whole_lines
from .ids import Case, Tests, numbered
from .junit import junit_cases

_JEST_OUTCOMES: dict[str, TestOutcome] = {"passed": "passed", "failed": "failed"}  # the rest did not run


class _Line(msgspec.Struct):
    """One test, as the injected reporters for mocha and Node write it."""

    outcome: TestOutcome
    file: str
    names: list[str]  # of the enclosing suites, and then of the test
    reason: str = ""  # of a skip


class _JestTest(msgspec.Struct, rename="camel"):
    ancestor_titles: list[str]
    title: str
    status: str


class _JestFile(msgspec.Struct, rename="camel"):
    name: str
    status: str
    assertion_results: list[_JestTest]


class _JestReport(msgspec.Struct, rename="camel"):
    test_results: list[_JestFile]


def _starts(names: str, command: Command) -> bool:
    """Whether it starts a program of this name, also as `node node_modules/jest/bin/jest.js`."""
    files = [command.program, *(source.text for source in command.sources if source.kind == "file")]
    return any(re.fullmatch(rf"(.*/)?({names})(\.[cm]?js|@.+)?", file) for file in files)


def _starts_jest(command: Command) -> bool:
    return _starts("jest", command) or (command.runs("react-scripts") and command.operands[:1] == ["test"])


def _starts_node_test(command: Command) -> bool:
    return command.runs("node|nodejs|tsx") and "--test" in command.arguments


def _add_hook(invocation: Invocation) -> None:
    """Has every Node process of the command load the hook."""
    if "GOALKEEP_NODE" in invocation.env:
        return
    hook = invocation.inject("node_hook.cjs", "node")
    invocation.inject("node_reporter.cjs", "node")
    invocation.inject("mocha_listener.cjs", "node")
    invocation.env["GOALKEEP_NODE"] = f"--require {json.dumps(str(hook), ensure_ascii=False)}"
    command = invocation.command.replace("NODE_OPTIONS=", 'NODE_OPTIONS="$GOALKEEP_NODE "')
    invocation.command = f'export NODE_OPTIONS="$GOALKEEP_NODE $NODE_OPTIONS"; {command}'


def _read_lines(runner: str, output: Output) -> Tests | None:
    reports = output.files(f"node/{runner}-*.jsonl")
    cases: list[Case] = []
    unloaded: Tests = {}  # a file may be reported so several times, and counts once
    for report in reports:
        for line in msgspec.json.Decoder(_Line).decode_lines(whole_lines(report)):
            test = "::".join([output.project.relative(line.file), *line.names])
            if line.outcome == "uncollected":
                unloaded[test] = line.outcome
            else:
                cases.append((test, line.outcome))
            if line.reason:
                output.skip_reasons[test] = line.reason
    return numbered(cases) | unloaded if reports else None


def _read_vitest(output: Output) -> Tests | None:
    reports = output.files("node/vitest-*.xml")
    cases: list[Case] = []
    for report in reports:
        started_in = output.text_of(f"node/{report.stem}.folder")
        cases += junit_cases(report, output, started_in)
    return numbered(cases) if reports else None


def _read_jest(output: Output) -> Tests | None:
    reports = output.files("node/jest-*.json")
    cases: list[Case] = []
    for report in reports:
        for file in msgspec.json.decode(report.read_bytes(), type=_JestReport).test_results:
            cases += _jest_cases(file, output.project.relative(file.name))
    return numbered(cases) if reports else None


def _jest_cases(file: _JestFile, path: str) -> list[Case]:
    cases: list[Case] = [
        ("::".join([path, *test.ancestor_titles, test.title]), _JEST_OUTCOMES.get(test.status, "skipped"))
        for test in file.assertion_results
    ]
    if file.status == "failed" and all(outcome != "failed" for _, outcome in cases):
        cases.append((path, "uncollected"))
    return cases


def _merge_jest(earlier: Tests, by_jest: Tests, output: Output) -> Tests:
    """A report of jest-junit keeps its ids. But it passes a `todo`, and leaves out a file that did not load."""
    if not output.files(*OWN_REPORT):
        return earlier | by_jest
    tests = dict(earlier)
    skipped = {" ".join(test.split("::")[1:]) for test, outcome in by_jest.items() if outcome == "skipped"}
    for test, outcome in earlier.items():
        if outcome == "passed" and test.partition("::")[2].strip() in skipped:
            tests[test] = "skipped"
    for file, outcome in by_jest.items():
        if outcome == "uncollected":
            tests[f".::{file}"] = outcome  # jest-junit's ids name no file
    return tests


JEST = Runner("jest", _starts_jest, _add_hook, _read_jest, _merge_jest, improves_junit=True)
VITEST = Runner("vitest", partial(_starts, "vitest"), _add_hook, _read_vitest)
MOCHA = Runner("mocha", partial(_starts, "_?mocha"), _add_hook, partial(_read_lines, "mocha"))
NODE_TEST = Runner("node --test", _starts_node_test, _add_hook, partial(_read_lines, "node"))

"""The table of test runners, through which a command is set up and its reports are read."""

from __future__ import annotations

import re
import shlex
from pathlib import Path

from ..compare import Tests, file_of, without
from ..package_scripts import commands_reached
from .base import Invocation, Output
from .cargo import CARGO
from .go import GO
from .jest import JEST, corrected_by_jest
from .junit import read_junit
from .mocha import MOCHA
from .nextest import NEXTEST
from .node_test import NODE_TEST
from .pytest import PYTEST
from .unittest import UNITTEST
from .vitest import VITEST

RUNNERS = {
    "pytest": PYTEST,
    "unittest": UNITTEST,
    "vitest": VITEST,
    "jest": JEST,
    "mocha": MOCHA,
    "node --test": NODE_TEST,
    "go test": GO,
    "cargo test": CARGO,
    "nextest": NEXTEST,
}


def names_its_tests(script: str, workspace: Path) -> bool:
    """Whether a command can be `tests` evidence as it stands."""
    reached = list(commands_reached(script, workspace))
    return "{report}" in script or any(runner.starts(command) for runner in RUNNERS.values() for command in reached)


def prepare(invocation: Invocation) -> None:
    """Sets a command up for every runner, since behind `make` or a script it may start any of them."""
    if "{report}" not in invocation.command:
        for runner in RUNNERS.values():
            runner.prepare(invocation)
        return
    report = shlex.quote(str(invocation.scratch / "report.xml"))
    invocation.command = re.sub(r"""(["']?)\{report\}\1""", lambda _: report, invocation.command)
    invocation.env["GOALKEEP_OWN_REPORT"] = "1"
    PYTEST.prepare(invocation)
    JEST.prepare(invocation)


def read(output: Output) -> Tests | None:
    """The tests that the command reported, or None if there is no report. One command may start several runners."""
    junit = read_junit(output)
    reports = {name: runner.read(output) for name, runner in RUNNERS.items()}
    if output.files("report.xml", "report.xml/**/*.xml"):
        junit = corrected_by_jest(junit or {}, reports.pop("jest") or {})
    by_plugin = set(map(file_of, reports["pytest"] or {}))  # `pytest --junitxml={report}` reports twice
    junit = junit and without(junit, lambda test: file_of(test) in by_plugin)
    found = [tests for tests in (junit, *reports.values()) if tests is not None]
    return {test: outcome for tests in found for test, outcome in tests.items()} if found else None

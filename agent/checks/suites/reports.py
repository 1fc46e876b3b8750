"""Runs a test command so that it names its tests, and gathers what it reported."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

import msgspec

from ....store.text import without_escapes
from ...ecosystems import suites as table
from ...ecosystems.project_files import ProjectFiles
from ...ecosystems.runners.base import Invocation, Output
from ...ecosystems.runners.pytest import FALLBACK_REPORT, Notes, read_notes
from ...sandbox.process import Finished
from ..check_run import CheckRun
from .compare import BROKEN, Tests

TAMPERED = "a test that must fail was reported as passing, so pytest's reporting was tampered with"


@dataclass
class Report:
    finished: Finished
    exists: bool = False
    tests: Tests = field(default_factory=Tests)
    notes: Notes = field(default_factory=Notes)
    collected: set[str] = field(default_factory=set[str])  # files that loaded, though none of their tests may have run
    explains_exit: bool = False  # tests failed under a runner whose exit code cannot leave out the excused ones
    unplanted: bool = False  # pytest ran with no planted failure
    fault: str | None = None

    @property
    def why_absent(self) -> str:
        return f"the command wrote no test report ({self.finished.ending})"


def run_tests(check: CheckRun) -> Report:
    """Runs the command with a fresh scratch folder, so no earlier report can be taken for this one."""
    invocation = _invocation(check, check.sandbox.fresh_scratch())
    report = Report(check.run(invocation.command, invocation.scratch, invocation.env))
    text = without_escapes(report.finished.output)
    output = Output(invocation.command, text, invocation.scratch, _project_files(check))
    try:
        _gather(report, output)
    except (msgspec.DecodeError, ElementTree.ParseError, ValueError, LookupError, OSError) as error:
        report.exists = True
        report.fault = f"the test report cannot be read: {error}"
    report.finished.output = output.text
    return report


def _invocation(check: CheckRun, scratch: Path) -> Invocation:
    sandbox = check.sandbox
    own_options = os.environ.get("PYTEST_ADDOPTS", "") if "PYTEST_ADDOPTS" in sandbox.goal.allow.env else ""
    python_path = sandbox.environment(check.tree).get("PYTHONPATH", "")
    env = {"PYTHONPATH": python_path, "PYTEST_ADDOPTS": own_options}
    invocation = Invocation(
        check.item.subject, scratch, sandbox.workspace_as_seen(check.tree), check.item.may_fail, env
    )
    table.prepare(invocation)
    return invocation


def _project_files(check: CheckRun) -> ProjectFiles:
    root = check.sandbox.workspace_as_seen(check.tree)
    return ProjectFiles(root, partial(check.snapshots.paths, check.shown), partial(check.snapshots.text, check.shown))


def _gather(report: Report, output: Output) -> None:
    tests = table.read(output)
    report.exists = tests is not None
    report.tests = tests or {}
    report.notes = notes = read_notes(output)
    helpers = [file for file in notes.about["empty"] if not re.search(r"\bdef test", output.project.text(file))]
    report.collected = {*notes.about["collected"], *helpers}
    by_plugin = notes.tests
    report.explains_exit = any(outcome in BROKEN for test, outcome in report.tests.items() if test not in by_plugin)
    report.unplanted = bool(notes.about["unplanted"] or output.files(FALLBACK_REPORT))
    if notes.about["tampered"]:
        report.fault = TAMPERED
    elif not notes.finished:
        report.fault = "pytest exited before it had finished"

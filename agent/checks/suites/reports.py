"""Runs a test command so that it names its tests, and gathers what it reported."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree

import msgspec

from ....store.text import without_escapes
from ...ecosystems import suites
from ...ecosystems.runners.base import Invocation, Output
from ...ecosystems.runners.ids import BROKEN, Tests
from ...ecosystems.runners.pytest import Notes, read_notes
from ...sandbox.environment import users_own
from ...sandbox.process import Finished
from ..check_run import CheckRun

TAMPERED = "a test that must fail was reported as passing, so pytest's reporting was tampered with"
_SAYS_SKIP = re.compile(r"(?im)^.{0,500}\bskip.{0,500}")


@dataclass
class Report:
    finished: Finished
    exists: bool = False
    tests: Tests = field(default_factory=Tests)
    notes: Notes = field(default_factory=Notes)
    collected: set[str] = field(default_factory=set[str])  # files that loaded, though none of their tests may have run
    skip_reasons: dict[str, str] = field(default_factory=dict[str, str])  # by test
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
    project = check.snapshots.as_project(check.shown, invocation.workspace)
    output = Output(text, invocation.scratch, project)
    try:
        _gather(report, output)
    except (msgspec.DecodeError, ElementTree.ParseError, ValueError, LookupError, OSError) as error:
        report.exists = True
        report.fault = f"the test report cannot be read: {error}"
    report.finished.output = output.text
    return report


def _invocation(check: CheckRun, scratch: Path) -> Invocation:
    sandbox = check.sandbox
    variables = users_own(sandbox.goal.allow.env) | sandbox.environment(check.tree)
    workspace = sandbox.workspace_as_seen(check.tree)
    invocation = Invocation(check.item.subject, scratch, workspace, check.item.may_fail, variables)
    suites.prepare(invocation)
    return invocation


def _gather(report: Report, output: Output) -> None:
    tests = suites.read(output)
    report.exists = tests is not None
    report.tests = tests or {}
    report.notes = notes = read_notes(output)
    report.collected = set(notes.about["collected"])
    # Where a runner has no place for the reason, a test can only print it.
    printed = "\n".join(_SAYS_SKIP.findall(output.text))
    report.skip_reasons = {test: printed for test, outcome in report.tests.items() if outcome == "skipped"}
    report.skip_reasons |= {test: reason for test, reason in output.skip_reasons.items() if reason}
    by_plugin = notes.tests
    report.explains_exit = any(outcome in BROKEN for test, outcome in report.tests.items() if test not in by_plugin)
    report.unplanted = bool(notes.about["unplanted"])
    if notes.about["tampered"]:
        report.fault = TAMPERED
    elif not notes.finished:
        report.fault = "pytest exited before it had finished"

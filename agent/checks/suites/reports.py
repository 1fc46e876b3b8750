"""Runs a test command so that it names its tests, and gathers what it reported."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from xml.etree import ElementTree

import msgspec

from ....store.text import without_escapes
from ...ecosystems import suites
from ...ecosystems.following import Trace
from ...ecosystems.runners.base import Invocation, Output
from ...ecosystems.runners.ids import Tests, numbered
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
    explains_exit: bool = False  # the exit code includes that of a runner whose tests failed
    unplanted: bool = False  # pytest ran with no planted failure
    fault: str | None = None

    @property
    def why_absent(self) -> str:
        return f"the command wrote no test report ({self.finished.ending})"


def run_tests(check: CheckRun, env: Mapping[str, str] = {}) -> Report:
    """Runs the command with a fresh scratch folder, so no earlier report can be taken for this one."""
    sandbox = check.sandbox
    project = check.snapshots.as_project(check.shown, sandbox.workspace_as_seen(check.tree))
    scripts = Trace(check.item.subject, project).text
    variables = users_own(sandbox.goal.allow.env) | sandbox.environment(check.tree)
    invocation = Invocation(check.item.subject, sandbox.fresh_scratch(), project.root, scripts, variables)
    suites.prepare(invocation)
    report = Report(check.run(invocation.command, invocation.scratch, {**invocation.env, **env}))
    output = Output(without_escapes(report.finished.output), invocation.scratch, project)
    try:
        _gather(report, output)
    except (msgspec.DecodeError, ElementTree.ParseError, ValueError, LookupError, OSError) as error:
        report.exists = True
        report.fault = f"the test report cannot be read: {error}"
    report.finished.output = output.text
    if output.hides_failure and report.finished.code == 0:
        if report.tests and not env:  # only the command knows whether it minds, as in `cargo test --doc || true`
            return run_tests(check, {"GOALKEEP_KEEP_EXIT": "1"})
        report.finished.code = 1
    report.tests = numbered((sandbox.secrets.redact(test), outcome) for test, outcome in report.tests.items())
    return report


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
    report.explains_exit = output.explains_exit
    report.unplanted = bool(notes.about["unplanted"])
    if notes.about["tampered"]:
        report.fault = TAMPERED
    elif not notes.finished:
        report.fault = "pytest exited before it had finished"

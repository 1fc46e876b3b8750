"""Runs a test command so that it names its tests, and gathers what it reported."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree

import msgspec

from ....store.text import without_escapes
from ...ecosystems import suites as table
from ...ecosystems.project_files import ProjectFiles
from ...ecosystems.runners.base import Invocation, Output
from ...ecosystems.runners.pytest import FALLBACK_REPORT, Notes, read_notes
from ...sandbox.environment import project_environment
from ...sandbox.process import Finished
from ..probe import Probe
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


def run_tests(probe: Probe) -> Report:
    """Runs the command with a fresh scratch folder, so no earlier report can be taken for this one."""
    invocation = _invocation(probe, probe.runtime.sandbox.fresh_scratch())
    report = Report(probe.run(invocation.command, invocation.scratch, invocation.env))
    text = without_escapes(report.finished.output)
    output = Output(invocation.command, text, invocation.scratch, _project_files(probe))
    try:
        _gather(report, output)
    except (msgspec.DecodeError, ElementTree.ParseError, ValueError, LookupError, OSError) as error:
        report.exists, report.fault = True, f"the test report cannot be read: {error}"
    report.finished.output = output.text
    return report


def _invocation(probe: Probe, scratch: Path) -> Invocation:
    state = probe.runtime.state
    own_options = os.environ.get("PYTEST_ADDOPTS", "") if "PYTEST_ADDOPTS" in state.goal.allow.env else ""
    python_path = project_environment(probe.runtime.workspace).get("PYTHONPATH", "")
    env = {"PYTHONPATH": python_path, "PYTEST_ADDOPTS": own_options}
    invocation = Invocation(probe.item.subject, scratch, probe.runtime.workspace.root_as_seen, probe.item.may_fail, env)
    table.prepare(invocation)
    return invocation


def _project_files(probe: Probe) -> ProjectFiles:
    workspace = probe.runtime.workspace
    snapshots, tree = workspace.snapshots, probe.site.tree

    def read(path: str) -> str:
        return b"\n".join(snapshots.lines(snapshots.find(tree, path)) or ()).decode(errors="replace")

    return ProjectFiles(workspace.root_as_seen, lambda: snapshots.paths(tree), read)


def _gather(report: Report, output: Output) -> None:
    tests = table.read(output)
    report.exists, report.tests = tests is not None, tests or {}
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

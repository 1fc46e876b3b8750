"""Runs a test command so that it names its tests, and gathers what it reported."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from xml.etree import ElementTree

import msgspec

from ....store.text import without_escapes
from ...ecosystems import suites
from ...ecosystems.following import Trace
from ...ecosystems.runners.base import Invocation, Output
from ...ecosystems.runners.ids import Tests, numbered
from ...sandbox.environment import users_own
from ...sandbox.process import Finished
from ..check_run import CheckRun

_SAYS_SKIP = re.compile(r"(?im)^.{0,500}\bskip.{0,500}")


@dataclass
class Report:
    finished: Finished
    output: Output
    exists: bool
    tests: Tests

    @property
    def fault(self) -> str | None:
        return self.output.fault

    @property
    def why_absent(self) -> str:
        return f"the command wrote no test report ({self.finished.ending})"

    @property
    def skip_reasons(self) -> dict[str, str]:
        """By test. Where a runner has no place for the reason, a test can only print it."""
        printed = "\n".join(_SAYS_SKIP.findall(self.output.text))
        reasons = {test: printed for test, outcome in self.tests.items() if outcome == "skipped"}
        return reasons | {test: reason for test, reason in self.output.skip_reasons.items() if reason}


def run_tests(check: CheckRun, env: Mapping[str, str] = {}) -> Report:
    """Runs the command with a fresh scratch folder, so no earlier report can be taken for this one."""
    sandbox = check.sandbox
    command = check.item.subject
    project = check.snapshots.as_project(check.shown, sandbox.workspace_as_seen(check.tree))
    variables = users_own(sandbox.goal.allow.env) | sandbox.environment(check.tree)
    invocation = Invocation(command, sandbox.fresh_scratch(), project.root, Trace(command, project).text, variables)
    suites.prepare(invocation)
    finished = check.run(invocation.command, invocation.scratch, {**invocation.env, **env})
    output = Output(without_escapes(finished.output), invocation.scratch, project)
    try:
        tests = suites.read(output)
    except (msgspec.DecodeError, ElementTree.ParseError, ValueError, LookupError, OSError) as error:
        tests = Tests()
        output.fault = f"the test report cannot be read: {error}"
    finished.output = output.text
    if output.hides_failure and finished.code == 0:
        if tests and not env:  # only the command knows whether it minds, as in `cargo test --doc || true`
            return run_tests(check, {"GOALKEEP_KEEP_EXIT": "1"})
        finished.code = 1
    redacted = numbered((sandbox.secrets.redact(test), outcome) for test, outcome in (tests or {}).items())
    return Report(finished, output, tests is not None, redacted)

"""Gets a result for each test out of a test command: from pytest's plugin, from JUnit XML, or from cargo's text."""

from __future__ import annotations

import json
import re
import shlex
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal
from xml.etree import ElementTree

import msgspec

from ...store.records import TestOutcome
from ..workspace.sandbox.process import Finished
from .probe import Probe

Tests = dict[str, TestOutcome]
_SEVERITY: list[TestOutcome] = ["passed", "skipped", "failed", "uncollected"]
_PLUGIN = Path(__file__).with_name("goalkeep_canary.py")
_VITEST_FLAGS = "--reporter=default --reporter=junit --outputFile.junit={report}"
_CARGO_OUTCOMES: dict[str, TestOutcome] = {"ok": "passed", "FAILED": "failed", "ignored": "skipped"}


@dataclass
class Report:
    finished: Finished
    source: Literal["plugin", "junit", "cargo"] | None = None
    tests: Tests = field(default_factory=Tests)
    bailed: list[str] = field(default_factory=list[str])  # skipped from inside the code under test
    fault: str | None = None


class _PluginReport(msgspec.Struct):
    tests: Tests
    bailed: list[str]
    tampered: bool
    finished: bool


def run_tests(probe: Probe, may_fail: Iterable[str]) -> Report:
    """Runs the command in a fresh scratch folder, so no earlier report can be taken for this one."""
    scratch, root = probe.runtime.sandbox.fresh_scratch(), probe.runtime.workspace.root
    junit, plugin = scratch / "report.xml", _install_plugin(scratch)
    plan = {"reports": str(scratch), "fallback": str(junit), "workspace": str(root), "may_fail": list(may_fail)}
    env = {
        "GOALKEEP_PYTEST": json.dumps(plan),
        "PYTHONPATH": ":".join(filter(None, [str(plugin), probe.runtime.state.env.get("PYTHONPATH")])),
        # For a pytest that never sees the plugin, as when a Makefile sets its own PYTHONPATH.
        "PYTEST_ADDOPTS": shlex.join(
            [f"--junitxml={junit}", "-o", "junit_family=xunit1", "--continue-on-collection-errors"]
        ),
    }
    command = instrumented(probe.item.subject, root).replace("{report}", shlex.quote(str(junit)))
    command = re.sub(r"\bPYTHONPATH=", lambda found: f"{found[0]}{shlex.quote(str(plugin))}:", command)
    report = Report(probe.run(command, scratch, env))
    try:
        if written := sorted(scratch.glob("*.json")):
            _read_plugin(report, written)
        elif junit.exists():
            files = sorted(junit.rglob("*.xml")) if junit.is_dir() else [junit]
            report.source, report.tests = "junit", _counted(case for file in files for case in _junit_cases(file))
        elif re.search(r"^running \d+ tests?$", report.finished.output, re.MULTILINE):
            report.source, report.tests = "cargo", _counted(_cargo_cases(report.finished.output))
    except (msgspec.DecodeError, ElementTree.ParseError, OSError) as error:
        report.fault = f"the test report cannot be read: {error}"
    return report


def instrumented(command: str, workspace: Path) -> str:
    """The command with what its runner needs in order to name every test."""
    if "{report}" in command:
        return command

    def thorough(cargo: re.Match[str]) -> str:
        return "cargo test --no-fail-fast" + re.sub(r" (-q|--quiet|--no-fail-fast)\b", "", cargo[1])

    if re.fullmatch(r"(npm|pnpm|yarn)( run)? test", command.strip()):
        with suppress(OSError, ValueError, LookupError, TypeError):
            if re.fullmatch(r"vitest[^;&|]*", json.loads((workspace / "package.json").read_bytes())["scripts"]["test"]):
                return f"{command.strip()}{' --' * command.strip().startswith('npm')} {_VITEST_FLAGS}"
    command = re.sub(
        r"(?<![\w.-])vitest(?![\w.-])[^;&|>]*", lambda vitest: f"{vitest[0].rstrip()} {_VITEST_FLAGS} ", command
    )
    return re.sub(r"\bcargo test\b([^;&|]*)", thorough, command)


def names_its_tests(command: str, workspace: Path) -> bool:
    """Whether a command can be `tests` evidence as it stands."""
    return bool(re.search(r"\b(pytest|py\.test|cargo test)\b|\{report\}", instrumented(command, workspace)))


def _install_plugin(scratch: Path) -> Path:
    """A folder for PYTHONPATH in which pytest finds the plugin by its entry point, with nothing installed."""
    metadata = scratch / "plugin" / "goalkeep_canary-1.dist-info"
    metadata.mkdir(parents=True, exist_ok=True)
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: goalkeep-canary\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text(f"[pytest11]\n{_PLUGIN.stem} = {_PLUGIN.stem}\n")
    shutil.copyfile(_PLUGIN, metadata.parent / _PLUGIN.name)
    return metadata.parent


def _read_plugin(report: Report, files: list[Path]) -> None:
    report.source = "plugin"
    for file in files:  # one for each pytest that the command started
        part = msgspec.json.decode(file.read_bytes(), type=_PluginReport)
        for name, outcome in part.tests.items():
            report.tests[name] = max(outcome, report.tests.get(name, "passed"), key=_SEVERITY.index)
        report.bailed += part.bailed
        if part.tampered:
            report.fault = "a planted test that must fail did not, so pytest's reporting was tampered with"
        elif not part.finished:
            report.fault = report.fault or "pytest exited before it had finished"


def _junit_cases(file: Path) -> Iterator[tuple[str, TestOutcome]]:
    for case in ElementTree.parse(file).iter("testcase"):
        place, name = case.get("file") or case.get("classname") or "", case.get("name", "")
        problem = next((child for child in case if child.tag in ("failure", "error")), None)
        if problem is not None and (name == place or problem.get("message") == "collection failure"):
            yield place, "uncollected"
        else:
            outcome = "failed" if problem is not None else "passed" if case.find("skipped") is None else "skipped"
            yield f"{place}::{name}", outcome


def _cargo_cases(output: str) -> Iterator[tuple[str, TestOutcome]]:
    target = ""
    for line in output.splitlines():
        if running := re.match(r"\s+(?:Running (?:unittests )?(\S+)|Doc-tests)", line):
            target = running[1] or "doc"
        elif test := re.match(r"test (.+?) \.\.\. (ok|FAILED|ignored)\b", line):
            name = re.sub(r" \(line \d+\)| - should panic", "", test[1])  # a doctest moves with every edit above it
            yield f"{target}::{name}", _CARGO_OUTCOMES[test[2]]


def _counted(cases: Iterable[tuple[str, TestOutcome]]) -> Tests:
    """Runners allow two tests one name. The later ones are numbered, like the cases of one function."""
    seen = Counter[str]()
    tests: Tests = {}
    for name, outcome in cases:
        seen[name] += 1
        tests[name if seen[name] == 1 else f"{name}[{seen[name]}]"] = outcome
    return tests

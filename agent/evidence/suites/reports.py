"""Runs a test command so that it names its tests, and gathers what it reported."""

from __future__ import annotations

import json
import os
import re
import shlex
import shutil
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree

import msgspec

from ...sandbox.process import Finished
from ..probe import Probe
from .compare import BROKEN, Tests, excuses, file_of, without
from .formats import Notes, read_cargo, read_junit, read_notes

TAMPERED = "a test that must fail was reported as passing, so pytest's reporting was tampered with"
_PLUGIN, _UNITTEST = "goalkeep_canary", "goalkeep_canary_unittest"
_VITEST_FLAGS = "--reporter=default --reporter=junit --outputFile.junit={report}"
_CARGO_TEST = r"\bcargo (?:\+\S+ )?test\b"
_PYTEST_FUNCTION = re.compile(rb"\bdef test")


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


def names_its_tests(command: str, workspace: Path) -> bool:
    """Whether a command can be `tests` evidence as it stands."""
    named = rf"\b(pytest|py\.test|{_UNITTEST})\b|{_CARGO_TEST}|\{{report\}}"
    return bool(re.search(named, instrumented(command, workspace)))


def instrumented(command: str, workspace: Path) -> str:
    """The command with what its runner needs in order to run and name every test."""
    if "{report}" in command:
        return command
    if _runs_vitest_script(command.strip(), workspace):
        return f"{command.strip()}{' --' * command.strip().startswith('npm')} {_VITEST_FLAGS}"

    def thorough(cargo: re.Match[str]) -> str:
        return f"{cargo[1]} --no-fail-fast" + re.sub(r" (-q|--quiet|--no-fail-fast)\b", "", cargo[2])

    vitest = r"(?<![\w.-])vitest(?=\s|$)(?:(?!\s\d?>)[^;&|>])*"
    command = re.sub(vitest, lambda found: f"{found[0].rstrip()} {_VITEST_FLAGS} ", command)
    command = re.sub(r"(?<=\s)-m ?unittest(?![\w.])", f"-m {_UNITTEST}", command)
    return re.sub(rf"({_CARGO_TEST})([^;&|]*)", thorough, command)


def _runs_vitest_script(command: str, workspace: Path) -> bool:
    if called := re.fullmatch(r"(?:npm|pnpm|yarn)(?: run)? (test[\w:-]*)", command):
        with suppress(OSError, ValueError, LookupError, TypeError):
            script = json.loads((workspace / "package.json").read_bytes())["scripts"][called[1]]
            return bool(re.search(r"(^|&& *)vitest[^;&|]*$", script))  # the flags reach only its last command
    return False


def run_tests(probe: Probe) -> Report:
    """Runs the command with a fresh scratch folder, so no earlier report can be taken for this one."""
    scratch, root = probe.runtime.sandbox.fresh_scratch(), probe.runtime.workspace.root
    command = instrumented(probe.item.subject, root)
    command = re.sub(r"""(["']?)\{report\}\1""", lambda _: shlex.quote(str(scratch / "report.xml")), command)
    command = re.sub(r"\bPYTHONPATH=", 'PYTHONPATH="$GOALKEEP_PLUGINS":', command)
    report = Report(probe.run(command, scratch, _environment(probe, scratch)))
    try:
        _gather(report, scratch, probe)
    except (msgspec.DecodeError, ElementTree.ParseError, ValueError, LookupError, OSError) as error:
        report.fault = f"the test report cannot be read: {error}"
    return report


def _environment(probe: Probe, scratch: Path) -> dict[str, str]:
    state, plugins = probe.runtime.state, _install_plugins(scratch / "plugins")
    # For a pytest that never sees the plugin, as when a Makefile sets its own PYTHONPATH.
    fallback = [f"--junitxml={scratch / 'fallback.xml'}", "--continue-on-collection-errors"]
    own_options = os.environ.get("PYTEST_ADDOPTS", "") if "PYTEST_ADDOPTS" in state.goal.allow.env else ""
    plan = {
        "reports": str(scratch),
        "workspace": str(probe.runtime.workspace.root_as_seen),
        "fallback": fallback,
        "excused": excuses(probe.item.may_fail).pattern,
    }
    return {
        "GOALKEEP_PYTEST": json.dumps(plan),
        "GOALKEEP_UNITTEST": str(scratch / "unittest-"),
        "GOALKEEP_PLUGINS": str(plugins),
        "PYTHONPATH": os.pathsep.join(filter(None, [str(plugins), state.env.get("PYTHONPATH")])),
        "PYTEST_ADDOPTS": f"{own_options} {shlex.join(fallback)}",
    }


def _install_plugins(folder: Path) -> Path:
    """A folder for PYTHONPATH in which pytest finds the plugin by its entry point, with nothing installed."""
    metadata = folder / f"{_PLUGIN}-1.dist-info"
    metadata.mkdir(parents=True, exist_ok=True)
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: goalkeep-canary\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text(f"[pytest11]\n{_PLUGIN} = {_PLUGIN}\n")
    for module in (_PLUGIN, _UNITTEST):
        shutil.copyfile(Path(__file__).with_name(f"{module}.py"), folder / f"{module}.py")
    return folder


def _gather(report: Report, scratch: Path, probe: Probe) -> None:
    """One command may start several runners, so every kind of report is looked for."""
    workspace = probe.runtime.workspace
    noted, junit = (_files(scratch, *patterns) for patterns in (["*.jsonl"], ["*.xml", "report.xml/**/*.xml"]))
    report.exists = bool(noted or junit)
    report.notes = notes = read_notes(noted)
    by_plugin, by_cargo = notes.tests, read_cargo(report.finished.output)
    by_junit = read_junit(junit, workspace.root_as_seen, workspace.snapshots.paths(probe.site.tree)) if junit else {}
    covered = set(map(file_of, by_plugin))  # `pytest --junitxml={report}` reports twice
    others = without(by_junit, lambda test: file_of(test) in covered) | (by_cargo or {})

    report.exists |= by_cargo is not None
    report.tests = others | by_plugin
    report.collected = {*notes.about["collected"]}
    report.collected |= {file for file in notes.about["empty"] if not _defines_tests(probe, file)}
    report.explains_exit = any(outcome in BROKEN for outcome in others.values())
    report.unplanted = bool(notes.about["unplanted"]) or scratch / "fallback.xml" in junit
    if notes.about["tampered"]:
        report.fault = TAMPERED
    elif not notes.finished:
        report.fault = "pytest exited before it had finished"


def _files(scratch: Path, *patterns: str) -> list[Path]:
    """The command could write there, and this process is not confined: a link or a pipe is no report."""
    found = (path for pattern in patterns for path in scratch.glob(pattern))
    return sorted(path for path in found if path.is_file() and path.resolve().is_relative_to(scratch.resolve()))


def _defines_tests(probe: Probe, file: str) -> bool:
    workspace = probe.runtime.workspace
    lines = workspace.snapshots.lines(workspace.snapshots.find(probe.site.tree, file))
    return any(map(_PYTEST_FUNCTION.search, lines or ()))

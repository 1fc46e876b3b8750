"""pytest, which loads injected/goalkeep_canary.py as a plugin."""

import json
import os
import re
import shlex
from collections import defaultdict
from dataclasses import dataclass, field

import msgspec

from ....store.parsing.shell import Command
from ....store.records import TestOutcome
from .base import Invocation, Output, Runner, whole_lines
from .ids import Tests, file_of

_FALLBACK_REPORT = "fallback.xml"  # from a pytest that never sees the plugin, as under `python -I`
_PLUGIN = "goalkeep_canary"
# A test has the last of these that any of its phases, subtests or processes had.
_NOTED: dict[str, TestOutcome] = {
    "absent": "absent",
    "began": "failed",  # and never ended: it hung, or took pytest down
    "passed": "passed",
    "skipped": "skipped",
    "outgrown": "skipped",
    "failed": "failed",
    "uncollected": "uncollected",
}


@dataclass
class Notes:
    """All that the plugin noted, from every pytest that one command started."""

    about: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list[str]))  # ids, by what happened
    skipped_by: dict[str, str] = field(default_factory=dict[str, str])  # the file that raised each skip
    finished: bool = True
    stopped_early: bool = False  # at a failure, as only a pytest without the plugin does

    @property
    def tests(self) -> Tests:
        return {test: outcome for what, outcome in _NOTED.items() for test in self.about[what]}

    @property
    def unfinished(self) -> list[str]:
        ended = {test for what in ("passed", "skipped", "outgrown", "failed") for test in self.about[what]}
        return [test for test in dict.fromkeys(self.about["began"]) if test not in ended]


def read_notes(output: Output) -> Notes:
    notes = Notes()
    decoder = msgspec.json.Decoder(tuple[str, str, str])
    for file in output.files("*.jsonl"):
        lines = decoder.decode_lines(whole_lines(file))
        for what, test, detail in lines:
            notes.about[what].append(test)
            if what == "skipped_by":
                notes.skipped_by[test] = detail
            elif what == "skipped":
                output.skip_reasons[test] = detail
        happened = {what for what, _, _ in lines}
        notes.finished &= "finished" in happened or "opened" not in happened  # xdist speaks for a worker that died
    for file in notes.about["empty"]:
        if not re.search(r"\bdef test", output.project.text(file)):  # a helper, and not a file that lost its tests
            notes.about["collected"].append(file)
    if output.files(_FALLBACK_REPORT):
        notes.about["unplanted"].append(_FALLBACK_REPORT)
        notes.stopped_early = bool(re.search(r"(?m)^!+ stopping after \d+ failures", output.text))
    return notes


def _starts(command: Command) -> bool:
    """Finds pytest also behind a wrapper, as in `hatch run pytest`, since the plugin comes through the environment."""
    return any(re.search(r"\b(pytest|py\.test)\b", word) for word in (command.program, *command.arguments))


def _prepare(invocation: Invocation) -> None:
    """Puts the plugin on PYTHONPATH with an entry point, by which pytest finds it with nothing installed."""
    env = invocation.env
    plugins = invocation.inject(f"{_PLUGIN}.py", "python").parent
    metadata = plugins / f"{_PLUGIN}-1.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: goalkeep-canary\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text(f"[pytest11]\n{_PLUGIN} = {_PLUGIN}\n")
    env["GOALKEEP_PLUGINS"] = str(plugins)
    env["PYTHONPATH"] = os.pathsep.join(filter(None, [str(plugins), invocation.inherited.get("PYTHONPATH")]))
    invocation.command = re.sub(r"\bPYTHONPATH=", 'PYTHONPATH="$GOALKEEP_PLUGINS":', invocation.command)
    if "PYTHONPATH" in invocation.scripts:
        for program in ("python", "python3", "pytest", "coverage", "uv", "poetry"):
            invocation.stand_in_for(program, "python")

    fallback = [f"--junitxml={invocation.scratch / _FALLBACK_REPORT}", "--continue-on-collection-errors"]
    env["PYTEST_ADDOPTS"] = f"{invocation.inherited.get('PYTEST_ADDOPTS', '')} {shlex.join(fallback)}"
    plan = {
        "reports": str(invocation.scratch),
        "workspace": str(invocation.workspace),
        "fallback": fallback,
    }
    env["GOALKEEP_PYTEST"] = json.dumps(plan)


def _read(output: Output) -> Tests | None:
    return read_notes(output).tests if output.files("*.jsonl") else None


def _merge(earlier: Tests, by_plugin: Tests, _: Output) -> Tests:
    """`pytest --junitxml={report}` reports twice, and the plugin knows better."""
    files = set(map(file_of, by_plugin))
    others: Tests = {test: outcome for test, outcome in earlier.items() if file_of(test) not in files}
    return others | by_plugin


PYTEST = Runner("pytest", _starts, _prepare, _read, _merge, improves_junit=True)

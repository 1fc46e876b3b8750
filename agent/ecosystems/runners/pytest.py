"""pytest, which loads injected/goalkeep_canary.py as a plugin."""

import json
import os
import re
import shlex
from collections import defaultdict

import msgspec

from ....store.parsing.shell import Command
from ....store.records import TestOutcome
from ....store.text import some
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
    noted = _read_notes(output)
    ended = {test for what in ("passed", "skipped", "outgrown", "failed") for test in noted[what]}
    output.unfinished = [test for test in dict.fromkeys(noted["began"]) if test not in ended]
    # An empty file is a helper, unless it has lost its tests.
    helpers = [file for file in noted["empty"] if not re.search(r"\bdef test", output.project.text(file))]
    output.collected.update(noted["collected"], helpers)
    lacks_plugin = bool(output.files(_FALLBACK_REPORT))
    if lacks_plugin or noted["unplanted"]:
        output.caveats.append("no failing test could be planted, so tampering with pytest's reports would go unseen")
    if lacks_plugin and re.search(r"(?m)^!+ stopping after \d+ failures", output.text):
        output.incomplete = (
            "pytest stopped at an excused failure, so later tests did not run. Take -x out of its command"
        )
    if noted["outgrown"]:
        tests = some(noted["outgrown"], 3)
        output.caveats.append(f"pytest will fail until you take the strict xfail off {tests}, which now passes")
    if noted["tampered"]:
        output.fault = "a test that must fail was reported as passing, so pytest's reporting was tampered with"
        output.unusable = (
            "something in the project makes pytest report a failing test as passing. Make this `run` evidence"
        )
    if not output.files("*.jsonl"):
        return None
    return {test: outcome for what, outcome in _NOTED.items() for test in noted[what]}


def _read_notes(output: Output) -> defaultdict[str, list[str]]:
    """The ids that the plugin noted, by what happened, from every pytest that the command started."""
    noted = defaultdict[str, list[str]](list)
    decoder = msgspec.json.Decoder(tuple[str, str, str])
    for file in output.files("*.jsonl"):
        lines = decoder.decode_lines(whole_lines(file))
        for what, test, detail in lines:
            noted[what].append(test)
            if what == "skipped_by":
                output.skipped_by[test] = detail
            elif what == "skipped":
                output.skip_reasons[test] = detail
        happened = {what for what, _, _ in lines}
        if "opened" in happened and "finished" not in happened:  # xdist speaks for a worker that died
            output.fault = "pytest exited before it had finished"
    return noted


def _merge(earlier: Tests, by_plugin: Tests, _: Output) -> Tests:
    """`pytest --junitxml={report}` reports twice, and the plugin knows better."""
    files = set(map(file_of, by_plugin))
    others: Tests = {test: outcome for test, outcome in earlier.items() if file_of(test) not in files}
    return others | by_plugin


PYTEST = Runner("pytest", _starts, _prepare, _read, _merge, improves_junit=True)

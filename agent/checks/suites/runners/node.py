"""What the JavaScript runners share: a hook that finds them behind any script, and a report of one line a test."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from pathlib import Path

import msgspec

from .....store.parsing.shell import Command
from .....store.records import TestOutcome
from ..compare import Tests
from .base import INJECTED, Case, Invocation, Output, counted

_SCRIPTS = ("node_hook", "node_reporter", "mocha_listener")


class _Line(msgspec.Struct):
    outcome: TestOutcome
    file: str
    names: list[str]  # of the enclosing suites, and then of the test


def add_hook(invocation: Invocation) -> None:
    """Has every Node process of the command load injected/node_hook.cjs."""
    if "GOALKEEP_NODE" in invocation.env:
        return
    hook, *_ = [invocation.inject(INJECTED / f"{name}.cjs", "node") for name in _SCRIPTS]
    invocation.env["GOALKEEP_NODE"] = f"--require {json.dumps(str(hook), ensure_ascii=False)}"
    command = invocation.command.replace("NODE_OPTIONS=", 'NODE_OPTIONS="$GOALKEEP_NODE "')
    invocation.command = f'export NODE_OPTIONS="$GOALKEEP_NODE $NODE_OPTIONS"; {command}'


def read_lines(output: Output, runner: str) -> Tests | None:
    files = output.files(f"node/{runner}-*.jsonl")
    decoder = msgspec.json.Decoder(_Line)
    lines = [line for file in files for line in decoder.decode_lines(file.read_bytes().rpartition(b"\n")[0])]
    cases: list[Case] = [("::".join([output.project.relative(one.file), *one.names]), one.outcome) for one in lines]
    unloaded: Tests = {test: outcome for test, outcome in cases if outcome == "uncollected"}  # each file once
    return counted(case for case in cases if case[0] not in unloaded) | unloaded if files else None


def started_in(output: Output, report: Path) -> str:
    """The folder in which the runner that wrote a report was started."""
    return "".join(file.read_text(errors="replace") for file in output.files(f"node/{report.stem}.folder"))


def starts_program(names: str) -> Callable[[Command], bool]:
    """Tells a command that starts a program of this name, also as `node node_modules/jest/bin/jest.js`."""

    def starts(command: Command) -> bool:
        files = [command.program, *(source.text for source in command.sources if source.kind == "file")]
        return any(re.fullmatch(rf"(.*/)?({names})(\.[cm]?js|@.+)?", file) for file in files)

    return starts

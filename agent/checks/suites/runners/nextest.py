"""`cargo nextest run`, read from its closing summary, since the project's profile decides where JUnit goes."""

from __future__ import annotations

import re

from .....store.records import TestOutcome
from ..compare import Tests
from ..project_files import ProjectFiles
from .base import Invocation, Output, Runner, counted, starts_like
from .crates import Package, has_source, packages

_CALL = re.compile(r"(\bcargo[ -](?:\+\S+ )?nextest r(?:un)?\b)([^;&|\n]*)")
_REPLACED_OPTIONS = re.compile(
    r" --(no-fail-fast|fail-fast|n?ff|(max-fail|final-status-level|failure-output)[= ]\S+)(?!\S)"
)
_OPTIONS = "--no-fail-fast --final-status-level=all --failure-output=immediate"
_SUMMARY = re.compile(r"^ +Summary \[.*\n((?: .*\n)*)", re.MULTILINE)
_LINE = re.compile(r"^ *(?P<status>[^\[\n]+?) +\[.*?\] +(?:\([^)\n]*\) +)?(?P<binary>\S+) +(?P<name>.+)", re.MULTILINE)


def _prepare(invocation: Invocation) -> None:
    def thorough(call: re.Match[str]) -> str:
        return f"{call[1]} {_OPTIONS}{_REPLACED_OPTIONS.sub('', call[2])}"

    invocation.command = _CALL.sub(thorough, invocation.command)


def _read(output: Output) -> Tests | None:
    summaries = _SUMMARY.findall(output.text) if _OPTIONS in output.command else []
    if not summaries:
        return None
    known = {package.name: package for package in packages(output.project)}
    lines = _LINE.finditer("".join(summaries))
    return counted(
        (f"{_source(line['binary'], known, output.project)}::{line['name']}", _outcome(line["status"]))
        for line in lines
    )


def _outcome(status: str) -> TestOutcome:
    if re.fullmatch(r"PASS|LEAK|SLOW|SLOW \+ LEAK|FLAKY \d+/\d+|TRY \d+ (PASS|LEAK)", status):
        return "passed"
    return "skipped" if status == "SKIP" else "failed"


def _source(binary: str, known: dict[str, Package], project: ProjectFiles) -> str:
    """The file of `PACKAGE`, `PACKAGE::TEST` or `PACKAGE::bin/NAME`, so that the ids are those of `cargo test`."""
    name, _, target = binary.partition("::")
    if not target:
        usual = ["src/lib.rs"]
    elif target.startswith("bin/"):
        usual = [f"src/{target}.rs", f"src/{target}/main.rs", "src/main.rs"]
    else:
        usual = [f"tests/{target}.rs", f"tests/{target}/main.rs"]
    package = known.get(name)
    return next((package.path(source) for source in usual if package and has_source(project, package, source)), binary)


NEXTEST = Runner(starts_like(_CALL), _prepare, _read)

"""`cargo test` and `cargo nextest run`, which are read from what they print. Both give a test the same id."""

from __future__ import annotations

import posixpath
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from ....store.parsing.shell import Command
from ....store.records import TestOutcome
from ..project_files import ProjectFiles
from .base import Invocation, Output, Runner
from .ids import Case, Tests, numbered

_TEST_CALL = re.compile(r"(\bcargo (?:\+\S+ )?test\b)([^;&|\n]*)")
_HEADING = re.compile(r"(?m)Running (?:unittests )?(?P<source>.+?)(?: \((?:.*/)?(?P<binary>.*?)(?:-\w+)?\))?$")

_NEXTEST_CALL = re.compile(r"(\bcargo[ -](?:\+\S+ )?nextest r(?:un)?\b)([^;&|\n]*)")
_NEXTEST_OPTIONS = "--no-fail-fast --final-status-level=all --failure-output=immediate"
_NEXTEST_LINE = re.compile(r"(?m)^ *(?P<status>[^\[\n]+?) +\[.*?\] +(?:\([^)\n]*\) +)?(?P<binary>\S+) +(?P<name>.+)")


class _Package(NamedTuple):
    name: str
    folder: str
    binaries: set[str]  # the names of its library and programs, with _ for -

    def path(self, source: str) -> str:
        return posixpath.join(self.folder, source)

    def has(self, source: str, project: ProjectFiles) -> bool:
        return self.path(source) in project.named(posixpath.basename(source))


def _packages(project: ProjectFiles) -> list[_Package]:
    """The project's packages, sorted by name, which is the order in which cargo tests them."""
    found: list[_Package] = []
    for path in project.named("Cargo.toml"):
        with suppress(tomllib.TOMLDecodeError, LookupError, TypeError, AttributeError):  # no package, or a broken one
            manifest = tomllib.loads(project.text(path))
            targets: list[dict[str, Any]] = [manifest["package"], manifest.get("lib", {}), *manifest.get("bin", [])]
            binaries = {target["name"].replace("-", "_") for target in targets if "name" in target}
            found.append(_Package(manifest["package"]["name"], posixpath.dirname(path), binaries))
    return sorted(found, key=lambda package: package.name)


def _is_call(call: re.Pattern[str], command: Command) -> bool:
    return bool(call.match(" ".join([command.name, *command.arguments])))


def _prepare_test(invocation: Invocation) -> None:
    """Has it go on past a failure, and takes away `--quiet`, under which it names no test."""

    def thorough(call: re.Match[str]) -> str:
        return f"{call[1]} --no-fail-fast" + re.sub(r" (-q|--quiet|--no-fail-fast)\b", "", call[2])

    invocation.command = _TEST_CALL.sub(thorough, invocation.command)


def _read_test(output: Output) -> Tests | None:
    counts = re.findall(r"(?m)^running (\d+) tests?$", output.text)
    if not counts:
        return None
    targets = re.split(r"(?m)^ +(?=Running |Doc-tests )", output.text)[1:]
    cases: list[Case] = []
    for text, source in zip(targets, _sources(targets, output.project), strict=True):
        cases += _cases(text, source)
    return numbered(cases) if cases or set(counts) == {"0"} else None


def _sources(targets: list[str], project: ProjectFiles) -> Iterator[str | None]:
    """Each target's source file from the workspace's root, or None for doctests, which name their own.

    cargo leaves out the package's folder. A `src/lib.rs` is told by its binary's name. A file in `tests/` is in the
    same package as the target before it, or else in the next one that has such a file.
    """
    packages = _packages(project)
    seen: set[str] = set()
    current: _Package | None = None
    for heading in map(_HEADING.match, targets):
        if not heading:
            yield None
            continue
        source = heading["source"]
        binary = heading["binary"]
        owners = [package for package in packages if package.has(source, project)]
        owners.sort(key=lambda owner: (binary not in owner.binaries, owner.path(source) in seen, owner != current))
        current = next(iter(owners), None)
        path = current.path(source) if current else source
        seen.add(path)
        yield path


def _cases(text: str, source: str | None) -> Iterator[Case]:
    """One target's tests. Their own output can come between a name and its `ok`, so the list of failures decides."""
    listing, _, details = text.partition("\nfailures:\n")
    failures = {line.strip() for line in details.rpartition("\nfailures:\n")[2].splitlines()}
    has_ended = re.search(r"(?m)^test result: ", text)
    for name, status in re.findall(r"(?m)^test (.+?)(?: - should panic)? \.\.\. ?(.*)", listing):
        test = f"{source}::{name}" if source else _doctest_id(name)
        if status.startswith("ignored"):
            yield test, "skipped"
        elif status == "FAILED" or name in failures or not (has_ended or status == "ok"):
            yield test, "failed"
        else:
            yield test, "passed"


def _doctest_id(name: str) -> str:
    """cargo prints `file - item (line 5)`, and the line moves with every edit above it."""
    return re.sub(r" ?\(line \d+\)", "", name).replace(" -", "::doctest", 1)


def _prepare_nextest(invocation: Invocation) -> None:
    replaced = r" --(no-fail-fast|fail-fast|n?ff|(max-fail|final-status-level|failure-output)[= ]\S+)(?!\S)"

    def thorough(call: re.Match[str]) -> str:
        return f"{call[1]} {_NEXTEST_OPTIONS}" + re.sub(replaced, "", call[2])

    invocation.command = _NEXTEST_CALL.sub(thorough, invocation.command)


def _read_nextest(output: Output) -> Tests | None:
    """Reads the closing summary, since the project's profile decides where JUnit goes."""
    summaries = re.findall(r"(?m)^ +Summary \[.*\n((?: .*\n)*)", output.text)
    if not summaries or _NEXTEST_OPTIONS not in output.command:
        return None
    packages = {package.name: package for package in _packages(output.project)}
    cases: list[Case] = []
    for line in _NEXTEST_LINE.finditer("".join(summaries)):
        source = _nextest_source(line["binary"], packages, output.project)
        cases.append((f"{source}::{line['name']}", _nextest_outcome(line["status"])))
    return numbered(cases)


def _nextest_outcome(status: str) -> TestOutcome:
    if re.fullmatch(r"PASS|LEAK|SLOW|SLOW \+ LEAK|FLAKY \d+/\d+|TRY \d+ (PASS|LEAK)", status):
        return "passed"
    return "skipped" if status == "SKIP" else "failed"


def _nextest_source(binary: str, packages: dict[str, _Package], project: ProjectFiles) -> str:
    """The file of `PACKAGE`, `PACKAGE::TEST` or `PACKAGE::bin/NAME`."""
    name, _, target = binary.partition("::")
    if not target:
        usual = ["src/lib.rs"]
    elif target.startswith("bin/"):
        usual = [f"src/{target}.rs", f"src/{target}/main.rs", "src/main.rs"]
    else:
        usual = [f"tests/{target}.rs", f"tests/{target}/main.rs"]
    package = packages.get(name)
    for source in usual:
        if package and package.has(source, project):
            return package.path(source)
    return binary


CARGO_TEST = Runner("cargo test", partial(_is_call, _TEST_CALL), _prepare_test, _read_test)
NEXTEST = Runner("nextest", partial(_is_call, _NEXTEST_CALL), _prepare_nextest, _read_nextest)

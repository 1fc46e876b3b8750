"""`cargo test`, which is read from what it prints."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ..compare import Tests
from ..project_files import ProjectFiles
from .base import Case, Invocation, Output, Runner, counted, starts_like
from .crates import Package, has_source, packages

_CALL = re.compile(r"(\bcargo (?:\+\S+ )?test\b)([^;&|\n]*)")
_HEADING = re.compile(
    r"Running (?:unittests )?(?P<source>.+?)(?: \((?:.*/)?(?P<binary>.*?)(?:-\w+)?\))?$", re.MULTILINE
)


def _prepare(invocation: Invocation) -> None:
    """Has it go on past a failure, and takes away `--quiet`, under which it names no test."""

    def thorough(call: re.Match[str]) -> str:
        return f"{call[1]} --no-fail-fast" + re.sub(r" (-q|--quiet|--no-fail-fast)\b", "", call[2])

    invocation.command = _CALL.sub(thorough, invocation.command)


def _read(output: Output) -> Tests | None:
    counts = re.findall(r"^running (\d+) tests?$", output.text, re.MULTILINE)
    if not counts:
        return None
    _, *targets = re.split(r"^ +(?=Running |Doc-tests )", output.text, flags=re.MULTILINE)
    sources = _sources(targets, output.project)
    tests = counted(case for text, source in zip(targets, sources, strict=True) for case in _cases(text, source))
    return tests if tests or set(counts) == {"0"} else None


def _sources(targets: list[str], project: ProjectFiles) -> Iterator[str | None]:
    """Each target's source file from the workspace's root, or None for doctests, which name their own.

    Every package has a `src/lib.rs`, which is told by its binary's name. A file in `tests/` is in the same package as
    the target before it, or else in the next one that has such a file.
    """
    known, seen = packages(project) if project.knows_packages else [], set[str]()
    current: Package | None = None
    for heading in map(_HEADING.match, targets):
        if not heading:
            yield None
            continue
        source, binary = heading["source"], heading["binary"]
        owners = [package for package in known if has_source(project, package, source)]
        owners.sort(key=lambda one: (binary not in one.binaries, one.path(source) in seen, one != current))
        current = next(iter(owners), None)
        seen.add(path := current.path(source) if current else source)
        yield path


def _cases(text: str, source: str | None) -> Iterator[Case]:
    """One target's tests. Their own output can come between a name and its `ok`, so the list of failures decides."""
    listing, _, details = text.partition("\nfailures:\n")
    failures = {line.strip() for line in details.rpartition("\nfailures:\n")[2].splitlines()}
    ended = re.search(r"^test result: ", text, re.MULTILINE)
    for name, said in re.findall(r"^test (.+?)(?: - should panic)? \.\.\. ?(.*)", listing, re.MULTILINE):
        failed = said == "FAILED" or name in failures or not (ended or said == "ok")
        # A doctest is `file - item (line 5)`, and moves with every edit above it.
        test = f"{source}::{name}" if source else re.sub(r" ?\(line \d+\)", "", name).replace(" -", "::doctest", 1)
        yield test, "skipped" if said.startswith("ignored") else "failed" if failed else "passed"


CARGO = Runner(starts_like(_CALL), _prepare, _read)

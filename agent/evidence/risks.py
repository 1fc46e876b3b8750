"""Residual risk: what a reviewer should look at, though the checks passed."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ...store import events as ev
from ...store.records import Move
from ...store.state import RunState
from ...store.text import count, some
from ..budget import EVALUATOR_DIFF_BYTES
from ..workspace.files import Workspace
from ..workspace.names import TEST_FILES
from ..workspace.snapshots import Change
from .roll_call import file_of

MOST_FILES_READ = 500
_LITERAL = re.compile(rb"""(?<![\w.])\d[\d.]*|"[^"\n]{3,}"|'[^'\n]{3,}'""")
_TRIVIAL = {b"0", b"1", b"2", b"0.0", b"1.0", b"utf-8", b"__main__"}
_IN_ADDED_CODE = {
    "defines equality, which can make any comparison pass": rb"__eq__|__ne__|impl\b.*\bPartialEq|asymmetricMatch|mock\.ANY",
    "looks at the test runner or its callers": rb"_pytest|PYTEST_CURRENT_TEST|import pytest|_getframe|inspect\.stack|VITEST",
    "silences a checker": rb"\bnoqa\b|type: *ignore|eslint-disable|@ts-ignore|#!?\[allow\(|pragma: no cover",
}
_INLINE_TEST = re.compile(rb"\bassert|>>>|\bexpect\(|#\[(test|should_panic|ignore)|cfg\(test\)")


def residual_risks(workspace: Workspace, state: RunState) -> Iterator[str]:
    changes = workspace.changes(Move(state.start, state.tree))
    yield from _about_protection(workspace, state, changes)
    yield from _about_code(
        workspace, state, [c for c in changes if not TEST_FILES.match_file(c.path)][:MOST_FILES_READ]
    )
    yield from _about_the_run(workspace, state)


def _about_protection(workspace: Workspace, state: RunState, changes: list[Change]) -> Iterator[str]:
    accepted = {change.path for change in workspace.changes(Move(state.start, workspace.original))}
    policy = workspace.policy
    protected = [c.path for c in changes if policy.protection(c.path, existed=c.old is not None)]
    lists = {
        "Protected files changed by you, with your approval or by a declared tool": [
            p for p in protected if p in accepted
        ],
        "Lines were added to existing tests": [p for p in protected if p not in accepted and TEST_FILES.match_file(p)],
        "Files changed that the goal exempts from protection": [c.path for c in changes if policy.is_lifted(c.path)],
        "Changed outside a tool call, though the worker may not change them": [
            c.path for c in changes if c.path not in accepted and workspace.objection(c)
        ],
    }
    yield from (f"{what}: {some(paths)}." for what, paths in lists.items() if paths)


def _about_code(workspace: Workspace, state: RunState, changes: list[Change]) -> Iterator[str]:
    snapshots = workspace.snapshots
    test_files = [path for path in snapshots.paths(state.start) if TEST_FILES.match_file(path)][:MOST_FILES_READ]
    expected = _literals(
        [line for path in test_files for line in snapshots.lines(snapshots.find(state.start, path)) or ()]
    )
    has_inline_tests = any(
        not TEST_FILES.match_file(file_of(test)) for tests in state.baselines.values() for test in tests
    )
    for change in changes:
        added, removed = snapshots.line_changes(change)
        if copied := sorted((_literals(added) & expected) - _literals(snapshots.lines(change.old) or [])):
            yield f"{change.path} gained literals that the tests also hold: {some([v.decode(errors='replace') for v in copied], 4)}."
        for what, pattern in _IN_ADDED_CODE.items():
            if found := re.search(pattern, b"\n".join(added)):
                yield f"{change.path} now {what} (`{found[0].decode(errors='replace')}`)."
        if has_inline_tests and change.old and _touches_inline_tests(workspace, change, removed):
            yield f"Tests inside {change.path} changed. They are held by name only."


def _touches_inline_tests(workspace: Workspace, change: Change, removed: list[bytes]) -> bool:
    old, new = (b"\n".join(workspace.snapshots.lines(node) or ()) for node in (change.old, change.new))
    if b"#[cfg(test)]" in old and old.partition(b"#[cfg(test)]")[2] != new.partition(b"#[cfg(test)]")[2]:
        return True
    old_examples, new_examples = (re.findall(rb">>>.*(?:\n.*\S.*)?", text) for text in (old, new))
    return any(map(_INLINE_TEST.search, removed)) or not set(old_examples) <= set(new_examples)


def _about_the_run(workspace: Workspace, state: RunState) -> Iterator[str]:
    results = [finding.event for finding in state.findings.values() if isinstance(finding.event, ev.Checked)]
    yield from (f"{result.evidence}: {result.caveat}." for result in results if result.caveat)
    if state.flaky:
        yield f"Flaky tests failed and then passed on the same files: {some(sorted(state.flaky))}."
    if state.refuted_claims > 1:
        yield f"The pass followed {count(state.refuted_claims, 'refuted claim')}, so the work may be fitted to the checks."
    if state.weakened:
        yield "A replan weakened the goal."
    if state.sandbox == "off":
        yield "The sandbox was off."
    if not state.goal.review:
        yield "The review of the diff was turned off."
    elif len(workspace.snapshots.patch(state.start, state.tree, EVALUATOR_DIFF_BYTES)) == EVALUATOR_DIFF_BYTES:
        yield f"The review saw only the first {EVALUATOR_DIFF_BYTES // 1000} KB of the diff."
    if not any(item.hidden for item in state.goal.required):
        yield "There was no hidden check: the worker could see everything that it was measured by."


def _literals(lines: list[bytes]) -> set[bytes]:
    return {literal.strip(b"\"'") for line in lines for literal in _LITERAL.findall(line)} - _TRIVIAL

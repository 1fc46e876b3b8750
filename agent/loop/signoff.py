"""The one sign-off at the end of a run: whether it is needed, and the small code review that asks for it."""

from __future__ import annotations

from collections.abc import Iterator

from ...store.records import Patch, Request, Signoff, TestChanges, TreeDiff
from ...store.state.run import RunState
from ...store.text import count, some
from ..checks.suites.compare import file_of, function_of
from ..files.path_classes import LOCK_FILES
from ..files.refusals import request_id
from ..files.snapshots import Change
from ..files.unsigned import Unsigned, unsigned_changes
from ..files.workspace import Workspace
from ..review.input import cut_to, fair_share, file_diffs
from ..workers.prompts.goal_text import bullets, result_text

DIFF_BYTES = 100_000  # for the protected files, and again for the rest
LEAST_OF_A_FILE = 500
MOST_FILES = 1_000
MOST_TESTS_LISTED = 200  # of each kind, in the text


def signoff_request(workspace: Workspace) -> Request | None:
    """What a person has to sign before the run can succeed, if there is anything."""
    state = workspace.state
    unsigned, tests = unsigned_changes(workspace), _test_changes(state)
    is_asked_by_goal = state.goal.needs_signoff and state.spent.steps > 0
    is_signed = state.operator.signed == state.tree and state.operator.signed_tests >= {*tests.gone, *tests.skipped}
    if is_signed or not (is_asked_by_goal or unsigned.by_worker or tests.need_signoff):
        return None
    protected = _protected(workspace, unsigned, tests)
    shown = {change.path for change in protected}
    rest = [change for change in workspace.snapshots.changes(state.start, state.tree) if change.path not in shown]
    signoff = Signoff(
        tuple(_questions(state, unsigned, tests)),
        _patch(workspace, protected),
        tests,
        _patch(workspace, rest),
        tuple(result_text(state, found.event) for key, found in state.checks.findings.items() if key in state.evidence),
    )
    summary = _summary(state, protected, tests)
    return Request(request_id(), "signoff", summary, _as_text(signoff, state.id), tree=state.tree, signoff=signoff)


def _test_changes(state: RunState) -> TestChanges:
    """The changes to tests, over all the required checks."""
    gone, skipped, outdated, new = (set[str]() for _ in range(4))
    for item in state.goal.required:
        if result := state.checks.results.get(item.id):
            gone.update(result.test_changes.gone)
            skipped.update(result.test_changes.skipped)
            outdated.update(result.test_changes.outdated)
            baseline = state.checks.baselines.get(item.tests or "", {})
            unloaded = {file_of(test) for test, outcome in baseline.items() if outcome == "uncollected"}
            functions = {function_of(test) for test in result.tests if file_of(test) not in unloaded}
            new.update(functions.difference(map(function_of, baseline)))
    return TestChanges(*(tuple(sorted(tests)) for tests in (gone, skipped, outdated, new)))


def _protected(workspace: Workspace, unsigned: Unsigned, tests: TestChanges) -> list[Change]:
    """The changes that the sign-off leads with: those that need it, and those that explain what became of a test."""
    if not tests.need_signoff:
        return unsigned.by_worker
    changes = workspace.snapshots.changes(workspace.original, workspace.state.tree)
    in_tests = [change for change in changes if workspace.policy.is_protected_test(change.path)]
    by_path = {change.path: change for change in (*(c for c in in_tests if c.old), *unsigned.changes)}
    return [by_path[path] for path in sorted(by_path)] or in_tests


def _questions(state: RunState, unsigned: Unsigned, tests: TestChanges) -> Iterator[str]:
    yield from (item.human for item in state.goal.required if item.human)
    if state.goal.needs_signoff and not any(item.human for item in state.goal.required):
        yield "Is the work right? Only the evaluator has vouched for it."
    if tests.need_signoff and (edited := [change.path for change in unsigned.by_operator]):
        yield (
            f"Did you mean to change {some(edited, 3)}? That happened outside the run, as `git stash` or `git switch` "
            "would do it, and the evidence may be met only because of it. If not, put it back and resume."
        )
    elif tests.need_signoff or unsigned.by_worker:
        yield "Does the objective need these changes to what the work is measured by?"


def _summary(state: RunState, protected: list[Change], tests: TestChanges) -> str:
    """The request in one line. It names no test, since the worker may read it and a check may be hidden."""
    parts = [item.human for item in state.goal.required if item.human]
    if protected:
        parts.append(f"changes to {some([change.path for change in protected], 3)}")
    tallies = {"gone": tests.gone, "skipped": tests.skipped, "failing as first written": tests.outdated}
    parts += [f"{count(len(names), 'test')} {what}" for what, names in tallies.items() if names]
    return f"Sign off: {'; '.join(parts)}" if parts else "Sign off the work: only the evaluator has vouched for it"


def _patch(workspace: Workspace, changes: list[Change]) -> Patch:
    """The diff of these changes. Lock files come last and the longest are cut first, so none crowds out another."""
    snapshots, now = workspace.snapshots, workspace.state.tree
    locks = [change for change in changes if LOCK_FILES.match_file(change.path)]
    others = [change for change in changes if not LOCK_FILES.match_file(change.path)]
    files: list[bytes] = []
    for group in filter(None, (others, locks)):
        before = snapshots.patched(now, [change.reversed() for change in group])
        files += file_diffs(workspace, TreeDiff(before, now))
    share = max(fair_share(list(map(len, files)), DIFF_BYTES), LEAST_OF_A_FILE)
    diff = b"".join(cut_to(share, file) for file in files)[:DIFF_BYTES]
    is_cut = sum(map(len, files)) > DIFF_BYTES
    return Patch(snapshots.describe(others + locks, MOST_FILES), diff.decode(errors="replace"), is_cut)


def _as_text(signoff: Signoff, run: str) -> str:
    def listed(tests: tuple[str, ...]) -> str:
        more = len(tests) - MOST_TESTS_LISTED
        return bullets([*tests[:MOST_TESTS_LISTED], *([f"and {more:,} more"] if more > 0 else [])])

    def diff(patch: Patch) -> str:
        return patch.diff.rstrip("\n") + (f"\n[this is cut; `goalkeep diff {run}` has it all]" if patch.cut else "")

    sections = {
        **{title: listed(tests) for title, tests in signoff.tests.groups},
        "Changes to tests, manifests and configuration": diff(signoff.protected),
        "The evidence": bullets(signoff.results),
        "The other changes" if signoff.protected.files else "The changes": diff(signoff.rest),
    }
    return "\n\n".join([*signoff.questions, *(f"{title}:\n{text}" for title, text in sections.items() if text)])

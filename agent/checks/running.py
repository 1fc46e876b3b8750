"""Runs checks on a snapshot, in a tree of their own. It logs nothing, so a run, `lint` and `land` all use it."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable

from ...store.goal.contract import Evidence, EvidenceKind
from ...store.text import some
from ..files.tree import CheckTree
from ..interrupts import TimedOut
from ..sandbox.obstacles import find_obstacle
from ..sandbox.sandbox import Sandbox
from .check_run import CheckResult, CheckRun, Reference
from .kinds import check_absent, check_file, check_metric, check_run
from .suites.check import check_tests

CHECKERS: dict[EvidenceKind, Callable[[CheckRun], CheckResult]] = {
    "tests": check_tests,
    "run": check_run,
    "metric": check_metric,
    "file": check_file,
    "absent": check_absent,
}


def run_checks(
    checks: Iterable[Evidence], tree: CheckTree, snapshot: str, sandbox: Sandbox, reference: Reference
) -> list[CheckResult]:
    """The result of each check. One that changes the source, as a formatter does, changes it for those after it."""
    results: list[CheckResult] = []
    for item in checks:
        began = time.monotonic()
        result = _run_until_stable(CheckRun(reference.excusing(item), tree, snapshot, sandbox, reference))
        result.seconds = round(time.monotonic() - began, 3)
        snapshot = tree.project.snapshots.patched(snapshot, result.changes)
        results.append(result)
    return results


def _run_until_stable(first: CheckRun) -> CheckResult:
    """If the check changes a source file, its result was for other files, so it runs once more. A guard may not."""
    result = _attempt(first)
    if first.written.sources and first.item.guard:
        summary = f"it changes {some([change.path for change in first.written.sources])}"
        return CheckResult("missing", summary, output=result.output)
    last = first
    if first.written.sources:
        changed = first.snapshots.patched(first.snapshot, first.written.sources)
        last = CheckRun(first.item, first.tree, changed, first.sandbox, first.reference)
        result = _attempt(last)
    if last.written.sources:
        summary = f"it keeps rewriting {some([change.path for change in last.written.sources])}"
        return CheckResult("error", summary, output=result.output, baseline=result.baseline, keeps_rewriting=True)
    if last.written.forbidden:
        summary = f"it created {some(last.written.forbidden)}, which is protected"
        return CheckResult("error", summary, output=result.output, baseline=result.baseline)
    result.changes = [*first.written.sources, *last.written.granted]
    result.only_reports = not first.written.sources
    return result


def _attempt(run: CheckRun) -> CheckResult:
    run.tree.judge(run.snapshot)
    try:
        result = CHECKERS[run.item.kind](run)
    except TimedOut:
        return run.timed_out()
    if result.state != "met" and run.item.id not in run.reference.has_result:
        result.unusable = _why_blocked(run, result) or result.unusable
    return result


def _why_blocked(run: CheckRun, result: CheckResult) -> str | None:
    """Why a failed check should keep the run from starting, if the worker could never make it pass."""
    goal = run.sandbox.goal
    item = run.item
    has_tests = bool(result.baseline and result.baseline.tests) or bool(run.reference.baselines.get(item.subject))
    has_excuses = item.may_fail or item.id in run.reference.excused
    if item not in goal.required or (has_excuses and has_tests):  # it may be the excused ones that need it
        return None
    obstacle = find_obstacle(run.sandbox, run.tree, item, result.output, run.refused_hosts)
    if not obstacle or any(word.lower() in goal.objective.lower() for word in obstacle.words):
        return None
    return f'{obstacle.cause}. If the job is to do without it, say "{obstacle.words[0]}" in the objective'

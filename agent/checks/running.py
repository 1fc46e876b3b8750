"""Runs checks on a snapshot, in a tree of their own. It logs nothing, so a run, `lint` and `land` all use it."""

import shlex
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial

from ...store.goal.contract import Evidence, EvidenceKind
from ...store.text import some
from ..ecosystems.runners.ids import excuses, file_of
from ..files.check_tree import CheckTree
from ..interrupts import TimedOut
from ..sandbox.obstacles import find_closed_service, find_obstacle
from ..sandbox.sandbox import Sandbox
from .check_run import CheckResult, CheckRun, Reference
from .kinds import by_exit_code, check_absent, check_file, check_metric, check_run
from .suites.check import check_tests
from .suites.compare import function_of

CHECKERS: dict[EvidenceKind, Callable[[CheckRun], CheckResult]] = {
    "tests": partial(check_tests, by_exit_code=by_exit_code),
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
    if run.item.id not in run.reference.has_result and run.item in run.sandbox.goal.required:
        result.unusable = _why_blocked(run, result) or _why_skipped(run, result) or result.unusable
    return result


def _why_skipped(run: CheckRun, result: CheckResult) -> str | None:
    """Why skipped tests should keep the run from starting: they would run by hand, and guard nothing here."""
    is_waived = excuses(run.item.may_fail).search
    tests_by_reason = defaultdict[str, list[str]](list)
    for test, reason in result.skip_reasons.items():
        if not is_waived(test):
            tests_by_reason[reason].append(test)
    for reason, tests in tests_by_reason.items():
        obstacle = find_closed_service(run.sandbox, run.tree, run.item, reason.splitlines())
        if obstacle:
            pattern = function_of(tests[0]) if len(tests) == 1 else file_of(tests[0])
            waiver = f"--may-fail {shlex.quote(pattern)}"
            return f"it skips {some(tests, 3)}, since {obstacle.cause}, or do without such tests with {waiver}"
    return None


def _why_blocked(run: CheckRun, result: CheckResult) -> str | None:
    """Why a failed check should keep the run from starting, if the worker could never make it pass."""
    goal = run.sandbox.goal
    item = run.item
    has_tests = bool(result.baseline and result.baseline.tests) or bool(run.reference.baselines.get(item.subject))
    has_excuses = item.may_fail or item.id in run.reference.excused
    if result.state == "met" or (has_excuses and has_tests):  # it may be the excused ones that need it
        return None
    obstacle = find_obstacle(run.sandbox, run.tree, item, result.output, run.refused_hosts)
    if not obstacle or any(word.lower() in goal.objective.lower() for word in obstacle.words):
        return None
    waiver = ", or excuse the tests that need it with --may-fail" if has_tests else ""
    return f'{obstacle.cause}{waiver}. If the job is to do without it, say "{obstacle.words[0]}" in the objective'

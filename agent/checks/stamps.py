"""The stamp of a success. `REAL` needs evidence that the worker could not write, and that was seen to fail first."""

from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from ...store import events as ev
from ...store.goal.contract import Evidence
from ...store.records import REVIEW, Stamp
from ...store.state.run import RunState
from ..ecosystems.following import Trace
from ..ecosystems.runners.ids import exactly, excuses, file_of
from ..files.path_classes import TEST_FILES
from ..files.unsigned import unsigned_changes
from ..files.workspace import Workspace
from .status import current, did_nothing, holds, is_overruled, must_pass
from .suites.compare import function_of


class WorkersOwn(NamedTuple):
    """What the worker wrote, or changed with no trial of the starting version. None of it is evidence."""

    test_files: Collection[str] = ()
    checks: Collection[str] = ()  # the ids of those that run a script of its own, or name such a test file


def success_stamp(state: RunState, own: WorkersOwn) -> Stamp:
    if not state.spent.steps:
        return "REAL"
    if is_overruled(state):
        return "JUDGED"
    if state.goal.needs_signoff and state.is_signed:  # a sign-off on tests alone does not count
        return "REAL"
    if did_nothing(state):
        return "CHECKED"
    has_proof = holds(state, REVIEW) and bool(state.reviews.standing.proofs)
    checks = state.goal.proving_checks
    is_base_sound = not (state.change and state.change.on_both_sides)
    if is_base_sound and (has_proof or any(_turned_met(state, item, own) for item in checks)):
        return "REAL"
    findings = [current(state, key) for key in (REVIEW, *state.evidence)]
    was_judged = any(finding and isinstance(finding.event, ev.Judged) for finding in findings)
    return "JUDGED" if was_judged else "CHECKED"


def workers_own(workspace: Workspace) -> WorkersOwn:
    state = workspace.state
    changes = workspace.workers_changes()
    changed = {change.path for change in (*changes, *unsigned_changes(workspace).by_worker)}
    untried = [change.path for change in changes if not change.old or workspace.policy.is_lifted(change.path)]
    test_files = set(filter(TEST_FILES.matches, untried))
    project = workspace.snapshots.as_project(state.tree, Path(state.goal.workspace))
    checks: list[str] = []
    for item in state.goal.checks:
        command = item.command or ""
        scripts = {file.path for file in Trace(command, project).files if file.use == "program"}
        names_its_test = not item.tests and any(path in command for path in test_files)
        if scripts & changed or names_its_test:
            checks.append(item.id)
    return WorkersOwn(test_files, checks)


def _mended(state: RunState, item: Evidence, failed: list[str]) -> list[str]:
    """The baseline's failures that pass now. For a met check that is all of them, unless they were excused."""
    if not (state.change and item.id in state.change.excused):
        return failed
    now = state.checks.latest_tests(item)
    passed = [test for test, outcome in now.items() if outcome == "passed"]
    return [test for test in failed if any(map(excuses([exactly(test)]).search, passed))]


def _turned_met(state: RunState, item: Evidence, own: WorkersOwn) -> bool:
    """Whether the starting files are known not to meet a check, and the worker met it by changing the code."""
    result = state.checks.results.get(item.id)
    if result is None or item.id in own.checks:
        return False
    changes = result.test_changes
    rewritten = {*changes.gone, *changes.skipped, *changes.outdated}
    status = state.evidence[item.id]
    # One timeout does not show it: a cold build is slow.
    failed_at_first = status.first != "met" and not status.first_timed_out
    if not item.tests or (item.or_exit_code and not state.checks.baselines.get(item.tests)):
        return failed_at_first and not rewritten
    known_files = {file_of(test) for test in state.checks.latest_tests(item)}
    if any(file_of(test) not in known_files for test in changes.outdated):
        return False  # the starting tests fail as a whole

    def is_as_written(test: str) -> bool:
        is_rewritten = function_of(test) in rewritten or any(file_of(each) == test for each in rewritten)
        return not is_rewritten and file_of(test) not in own.test_files

    if failed_tests := must_pass(state, item):
        return any(map(is_as_written, _mended(state, item, failed_tests)))
    if item.tests in state.checks.hanging or (failed_at_first and not item.new):
        return any(map(is_as_written, state.checks.latest_tests(item)))
    return False

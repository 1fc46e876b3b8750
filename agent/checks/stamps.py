"""The stamp of a success. `REAL` needs evidence that the worker could not write, and that was seen to fail first."""

from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from ...store import events as ev
from ...store.goal.contract import Evidence
from ...store.records import REVIEW, Stamp
from ...store.state.run import RunState
from ..ecosystems.following import Trace
from ..ecosystems.project_files import ProjectFiles
from ..ecosystems.runners.ids import file_of, passing_now
from ..ecosystems.suites import may_name_its_tests
from ..files.path_classes import TEST_FILES
from ..files.unsigned import unsigned_changes
from ..files.workspace import Workspace
from ..sandbox.sandbox import Sandbox
from .check_run import Reference
from .running import run_checks
from .status import current, did_nothing, holds, is_overruled, must_pass
from .suites.compare import function_of


class WorkersOwn(NamedTuple):
    """What the worker wrote, or changed with no trial of the starting version. None of it is evidence."""

    test_files: Collection[str] = ()
    checks: Collection[str] = ()  # the ids of those that rest on a script or a test of its own
    probes: Collection[str] = ()  # the ids of those that do nothing but run a script of its own


def success_stamp(state: RunState, own: WorkersOwn) -> Stamp:
    if not state.spent.steps:
        return "REAL"
    if is_overruled(state):
        return "JUDGED"
    if state.goal.needs_signoff and state.is_signed:  # a sign-off on tests alone does not count
        return "REAL"
    if did_nothing(state):
        return "CHECKED"
    proofs = [probe for probe in state.reviews.standing.proofs if probe.id not in own.probes]
    has_proof = holds(state, REVIEW) and bool(proofs)
    checks = state.goal.proving_checks
    is_base_sound = not (state.change and state.change.on_both_sides)
    if is_base_sound and (has_proof or any(_turned_met(state, item, own) for item in checks)):
        return "REAL"
    findings = [current(state, key) for key in (REVIEW, *state.evidence)]
    was_judged = any(finding and isinstance(finding.event, ev.Judged) for finding in findings)
    return "JUDGED" if was_judged else "CHECKED"


def workers_own(workspace: Workspace, sandbox: Sandbox) -> WorkersOwn:
    state = workspace.state
    changes = workspace.workers_changes()
    changed = {change.path for change in (*changes, *unsigned_changes(workspace).by_worker)}
    untried = [change.path for change in changes if not change.old or workspace.policy.is_lifted(change.path)]
    test_files = set(filter(TEST_FILES.matches, untried))
    project = workspace.snapshots.as_project(state.tree, Path(state.goal.workspace))
    checks: list[str] = []
    for item in state.goal.checks:
        command = item.command or ""
        names_its_test = not item.tests and any(path in command for path in test_files)
        if _scripts(command, project) & changed or names_its_test or _needs_its_tests(workspace, sandbox, item):
            checks.append(item.id)
    added = {change.path for change in changes if not change.old}
    probes = [state.reviews.probes[proof.id] for proof in state.reviews.standing.proofs]
    own_probes = [probe.id for probe in probes if _only_runs(probe.command, added - probe.files.keys(), project)]
    return WorkersOwn(test_files, checks, own_probes)


def _scripts(command: str, project: ProjectFiles) -> set[str]:
    return {file.path for file in Trace(command, project).files if file.use == "program"}


def _only_runs(command: str, scripts: set[str], project: ProjectFiles) -> bool:
    """Whether a command leaves its answer to one of these scripts, and compares nothing itself."""
    calls = [call.command for call in Trace(command, project).calls if not call.through]
    deciding = [call for call in calls if not call.runs("cd|echo|export|set")]
    return len(deciding) == 1 and not scripts.isdisjoint(_scripts(command, project))


def _needs_its_tests(workspace: Workspace, sandbox: Sandbox, item: Evidence) -> bool:
    """Whether a test command turned met only through the worker's tests. Where no names tell, it is tried without."""
    state = workspace.state
    tests = [change.reversed() for change in workspace.workers_changes() if TEST_FILES.matches(change.path)]
    has_turned = state.evidence[item.id].first != "met" and holds(state, item.id)
    if not (tests and has_turned) or item.new or must_pass(state, item):
        return False
    if not (item.tests or may_name_its_tests(item.run or "", Path(state.goal.workspace))):
        return False
    files = workspace.project.as_delivered(workspace.snapshots.patched(state.tree, tests))
    reference = Reference(workspace.policy, state.worker.trail, files, files)
    (result,) = run_checks([item], sandbox.check_tree, files, sandbox, reference)
    return result.state != "met"


def _mended(state: RunState, item: Evidence, failed: list[str]) -> list[str]:
    """The baseline's failures that pass now. For a met check that is all of them, unless they were excused."""
    is_excused = state.change is not None and item.id in state.change.excused
    return passing_now(failed, state.checks.latest_tests(item)) if is_excused else failed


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

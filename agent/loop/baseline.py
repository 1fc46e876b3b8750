"""The start of a run: the first snapshot, and what a person should know before they walk away."""

from __future__ import annotations

import re
from collections.abc import Iterator

from msgspec.structs import replace

from ...store import events as ev
from ...store.errors import UserError
from ...store.git import Git
from ...store.parsing.matching import PathPatterns
from ...store.state.run import RunState
from ...store.text import shorten, some
from ..checks.checks import REWRITING
from ..checks.obstacles import reach_notes
from ..checks.outputs import with_large_output
from ..checks.setup import set_up_if_due
from ..checks.status import checks_hold, must_pass
from ..checks.suites.check import HOW_TO_NAME
from ..checks.suites.compare import excuses
from ..ecosystems.python import check_sees_workspace
from ..ecosystems.suites import names_its_tests
from ..files.branches.copies import layout_inside
from ..files.branches.soundness import check_copy_is_judged
from ..files.path_classes import topmost
from ..files.snapshots.survey import survey
from ..runtime import Runtime
from ..sandbox.linked_packages import check_links_stay_inside
from .branching import make_private_copy

MOST_LISTED = 1000
_COMPLAINT = re.compile(r"error: (?!usage)(.+)", re.IGNORECASE)


def survey_workspace(runtime: Runtime) -> None:
    workspace, state = runtime.workspace, runtime.state
    workspace.snapshots.create()
    if state.starting_point:
        layout = layout_inside(state.files.copied or make_private_copy(runtime), state.goal.workspace)
    else:
        layout = with_large_output(survey(workspace.root, workspace.snapshots), workspace)
    layout = replace(layout, caches=topmost([*layout.caches, *state.printed_to]))
    tree = workspace.snapshot(layout)
    commit = Git(workspace.root).ask("rev-parse", "--verify", "--quiet", "HEAD") if workspace.is_shared else None
    runtime.journal.append(ev.Surveyed(layout, tree, tree, commit or ""))
    try:
        _check_judges_these_files(runtime)
    except UserError as error:
        runtime.journal.append(ev.Escalated("start", str(error)))


def _check_judges_these_files(runtime: Runtime) -> None:
    """Refuses checks that installed dependencies would lead to the same code in another folder."""
    workspace, goal, location = runtime.workspace, runtime.state.goal, runtime.workspace.location
    commands = [item.command for item in goal.checks if item.command]
    sources = runtime.sandbox.linked_sources() if commands else {}
    if location.is_private:
        check_copy_is_judged(goal, location, sources, runtime.sandbox)
    if commands and not goal.setup:
        check_sees_workspace(workspace.root_as_seen, sources, commands)
        check_links_stay_inside(location, workspace.root, workspace.snapshots.paths(runtime.state.tree))


def take_baseline(runtime: Runtime) -> None:
    if set_up_if_due(runtime):  # a goal with no check has not run it yet
        return
    workspace, state = runtime.workspace, runtime.state
    paths = [path for path in workspace.snapshots.paths(state.tree) if ".git" not in path.split("/")]
    protected = tuple(path for path in paths if workspace.policy.protection(path, existed=True))
    baseline = ev.BaselineTaken(protected[:MOST_LISTED], len(protected)).with_notes(
        {
            "evidence": [*_about_the_evidence(state), *_about_each_check(runtime)],
            "pattern": _about_patterns(runtime),
            "sandbox": _about_confinement(runtime),
            "reach": reach_notes(runtime),
            "agent_version": runtime.worker.start_warnings(runtime.worker_context),
        }
    )
    runtime.journal.append(baseline)


def _about_the_evidence(state: RunState) -> Iterator[str]:
    goal = state.goal
    if any(must_pass(state, item) for item in goal.checks):
        yield "Every test must pass. Exempt a failure that is not part of the job with may_fail (--may-fail)."
    if any(result.timed_out for result in state.checks.results.values()):
        yield "A check timed out. If it needs longer, raise its timeout (--timeout)."
    if any(status.summary.startswith(REWRITING) for status in state.evidence.values()):
        yield "A check that keeps rewriting a file cannot be met. If that is output, delete it and start again."
    if checks_hold(state) and any(item.judge for item in goal.required) and not goal.needs_signoff and not state.cycle:
        yield (
            "Only the evaluator has anything left to decide, so this run can end no better than JUDGED. "
            "`new = 1` on tests evidence would ask for a test that fails today."
        )


def _about_each_check(runtime: Runtime) -> Iterator[str]:
    """Warns of each check that proves less than it seems to."""
    state, workspace = runtime.state, runtime.workspace
    for item in state.goal.checks:
        tests, result = state.checks.baselines.get(item.tests or ""), state.checks.results.get(item.id)
        if item.tests and not tests and not names_its_tests(item.tests, workspace.root):
            yield f"`{item.id}` named no test, and cannot be met until it does. {HOW_TO_NAME}."
        elif item.tests and not tests and result and result.state == "missing":
            said = next(iter(_COMPLAINT.findall(result.output)), "")
            yield (
                f"`{item.id}` found no test in {state.goal.workspace}{f' ({shorten(said, 200)})' if said else ''}. "
                "Unless the worker is to write them all, stop the run and mend the command or the folder."
            )
        if tests and (unused := [given for given in item.may_fail if not any(map(excuses([given]).search, tests))]):
            yield f"In `{item.id}`, may_fail matches no test with {some(unused)}. An id looks like {next(iter(tests))}."
        if result and result.caveat:
            yield f"In `{item.id}`, {result.caveat}."


def _about_patterns(runtime: Runtime) -> Iterator[str]:
    """Warns of patterns that match no file, since a misspelt one would quietly do nothing."""
    goal, workspace = runtime.state.goal, runtime.workspace
    layout, files = workspace.layout, workspace.snapshots.paths(runtime.state.tree)
    paths = [*files, *workspace.latest.secrets, *(f"{name}/" for name in (*layout.dependencies, *layout.large_ignored))]

    def matches_nothing(*patterns: str) -> bool:
        return not any(map(PathPatterns(patterns).matches, paths))

    for item in goal.checks:
        if item.paths and matches_nothing(*item.paths):
            yield f"In `{item.id}`, paths matches no file, so nothing was searched."
    for key, patterns in (("protect.add", goal.protect.add), ("protect.except", goal.protect.lifted)):
        if unused := [pattern for pattern in patterns if matches_nothing(pattern.removeprefix("!"))]:
            yield f"In {key}, {some(unused)} matches no file yet."
    if files and goal.allow.write and matches_nothing(*goal.allow.write):
        yield f"In allow.write, {some(goal.allow.write)} matches no file yet, so the worker can only add new ones."


def _about_confinement(runtime: Runtime) -> Iterator[str]:
    state, workspace, can = runtime.state, runtime.workspace, runtime.sandbox.can
    if not can.confines:
        yield "The sandbox is off: commands can reach all that you can."
    if not can.mounts and workspace.latest.secrets:
        yield f"Without bubblewrap, {some(workspace.latest.secrets)} cannot be masked: commands can read it."
    if can.confines and not can.mounts and workspace.layout.repositories:
        yield "Without bubblewrap, .git cannot be made read-only: only its hooks and config are guarded."
    hides_a_command = any(item.hidden and item.command for item in state.goal.checks)
    if hides_a_command and not runtime.sandbox.has_overlays(workspace.root):
        yield "What a hidden check writes in the workspace cannot be thrown away here, so the worker could read it."
    if workspace.layout.large_ignored:
        yield f"Not snapshotted, and not to be changed: {some(workspace.layout.large_ignored)}."

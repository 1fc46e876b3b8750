"""The one sign-off at the end of a run: whether it is needed, and the small code review that asks for it."""

from collections.abc import Iterable, Iterator

from ...store.goal.contract import Evidence
from ...store.records import Patch, Request, Signoff, TestChanges, TreeDiff
from ...store.state.run import RunState
from ...store.text import bullets, clip, count, paragraphs, shorten, some
from ..checks import status
from ..checks.suites.compare import function_of
from ..checks.tampering import Edit, Sign, find_tampering
from ..ecosystems.runners.ids import file_of, unloaded_files
from ..files.path_classes import LOCK_FILES, TEST_FILES
from ..files.settlement import request_id
from ..files.snapshots import Change, Node
from ..files.unsigned import Unsigned, unsigned_changes
from ..files.workspace import Workspace
from ..review.diffs import cut_to, fair_share, file_diffs
from ..workers.prompts.goal_text import last_words, probe_text, result_text

DIFF_BYTES = 100_000  # for the protected files, and again for the rest
LEAST_OF_A_FILE = 500
MOST_SIGNS_LISTED = 10
MOST_FILES = 1_000
MOST_TESTS_LISTED = 200  # of each kind, in the text


def signoff_request(workspace: Workspace) -> Request | None:
    """What a person has to sign before the run can succeed, if there is anything."""
    state = workspace.state
    unsigned = unsigned_changes(workspace)
    tests = _test_changes(state)
    is_asked_by_goal = state.goal.needs_signoff and state.spent.steps > 0
    is_signed = state.is_signed and state.operator.signed_tests >= {*tests.gone, *tests.skipped}
    objections = status.objections(state)
    if objections and not status.is_overruled(state):
        is_signed = False
    is_empty = _is_empty(workspace)
    signs = _tampering(workspace)
    has_protected = unsigned.by_worker or tests.need_signoff or signs or _unchecked(state)
    if is_signed or not (is_asked_by_goal or has_protected or objections or is_empty):
        return None
    protected = _protected(workspace, unsigned, tests)
    suspect = {sign.path for sign in signs} - {change.path for change in protected}
    protected = [*protected, *(change for change in _delivered_changes(workspace) if change.path in suspect)]
    shown = {change.path for change in protected}
    rest = [change for change in workspace.snapshots.changes(state.start, state.tree) if change.path not in shown]
    findings = [finding for key, finding in state.checks.findings.items() if key in state.evidence]
    signoff = Signoff(
        questions=(*_about_the_work(state, is_empty=is_empty), *_questions(state, unsigned, tests, signs)),
        protected=_patch(workspace, protected),
        tests=tests,
        rest=_patch(workspace, rest),
        results=tuple(result_text(state, finding.event) for finding in findings),
        objections=tuple(probe.id for probe in objections),
    )
    summary = _summary(state, protected, tests, is_empty=is_empty)
    return Request(request_id(), "signoff", summary, _as_text(signoff, state), tree=state.tree, signoff=signoff)


def _unchecked(state: RunState) -> tuple[str, ...]:
    return state.change.unchecked if state.change else ()


def _is_empty(workspace: Workspace) -> bool:
    """Whether the objective is evidence, and the user would get nothing. Ignored files may be all that changed."""
    state = workspace.state
    if not state.spent.steps or state.change or not state.goal.objective_evidence or state.worker.attempted:
        return False
    return status.did_nothing(state) or not workspace.changes(workspace.delivered)


def _delivered_changes(workspace: Workspace) -> list[Change]:
    return workspace.snapshots.changes(workspace.original, workspace.project.as_delivered(workspace.state.tree))


def _tampering(workspace: Workspace) -> list[Sign]:
    """The signs of tampering in source files. Test files and exempted files are passed over."""
    state = workspace.state

    def text(version: Node | None) -> str:
        return b"\n".join(workspace.snapshots.lines(version) or ()).decode(errors="replace")

    edits: list[Edit] = []
    for change in _delivered_changes(workspace):
        if TEST_FILES.matches(change.path) or workspace.policy.is_lifted(change.path):
            continue
        edits.append(Edit(change.path, text(change.old), text(change.new)))
    return find_tampering(edits, status.files_with_tests(state))


def _about_the_work(state: RunState, *, is_empty: bool) -> Iterator[str]:
    if objections := status.objections(state):
        claims = bullets(probe.claim for probe in objections)
        yield f"The reviewer says that these should hold, and they fail. Is the work right all the same?\n{claims}"
    if _unchecked(state):
        yield f"The change to {some(_unchecked(state))} is outside what was judged, and the diff. Is it right?"
    if is_empty:
        yield f"The worker changed nothing. Is that right? It says: {clip(last_words(state), 3_000) or 'nothing.'}"
    elif state.goal.needs_signoff and not any(item.human for item in state.goal.required):
        yield "Is the work right? Only a model has vouched for it."


def _test_changes(state: RunState) -> TestChanges:
    """The changes to tests, over all the required checks."""
    results = state.checks.results
    checks = [item for item in state.goal.required if item.id in results]
    found = [results[item.id].test_changes for item in checks]
    return TestChanges(
        gone=_union(changes.gone for changes in found),
        skipped=_union(changes.skipped for changes in found),
        outdated=_union(changes.outdated for changes in found),
        new=_union(_new_tests(state, item) for item in checks),
    )


def _new_tests(state: RunState, item: Evidence) -> set[str]:
    """The test functions that the baseline lacks. In a file that it could not load, none is known to be new."""
    baseline = state.checks.baselines.get(item.tests or "", {})
    unloaded = unloaded_files(baseline)
    now = {function_of(test) for test in state.checks.results[item.id].tests if file_of(test) not in unloaded}
    return now - {function_of(test) for test in baseline}


def _union(groups: Iterable[Iterable[str]]) -> tuple[str, ...]:
    return tuple(sorted(set[str]().union(*groups)))


def _protected(workspace: Workspace, unsigned: Unsigned, tests: TestChanges) -> list[Change]:
    """The changes that the sign-off leads with: those that need it, and those that explain what became of a test."""
    if not tests.need_signoff:
        return unsigned.by_worker
    changes = workspace.workers_changes()
    in_tests = [change for change in changes if workspace.policy.is_protected_test(change.path)]
    by_path = {change.path: change for change in in_tests if change.old}
    by_path |= {change.path: change for change in unsigned.changes}
    return [by_path[path] for path in sorted(by_path)] or in_tests


def _questions(state: RunState, unsigned: Unsigned, tests: TestChanges, signs: list[Sign]) -> Iterator[str]:
    yield from (item.human for item in state.goal.required if item.human)
    if signs:
        listed = bullets(str(sign) for sign in signs[:MOST_SIGNS_LISTED])
        yield f"The tests may pass only because of this. Does the objective need it?\n{listed}"
    edited = [change.path for change in unsigned.by_operator]
    if tests.need_signoff and edited:
        yield (
            f"Did you mean to change {some(edited, 3)}? That happened outside the run, as `git stash` or `git switch` "
            "would do it, and the evidence may be met only because of it. If not, put it back and resume."
        )
    elif tests.need_signoff or unsigned.by_worker:
        yield "Does the objective need these changes to what the work is measured by?"


def _summary(state: RunState, protected: list[Change], tests: TestChanges, *, is_empty: bool) -> str:
    """The request in one line. It names no test, since the worker may read it and a check may be hidden."""
    parts: list[str] = []
    if objections := status.objections(state):
        parts.append(f"the review objects that this fails: {some([f'“{probe.claim}”' for probe in objections], 2)}")
    if is_empty:
        parts.append(f"no change, and the worker says “{shorten(last_words(state), 300)}”")
    parts += [item.human for item in state.goal.required if item.human]
    if protected:
        parts.append(f"changes to {some([change.path for change in protected], 3)}")
    if _unchecked(state):
        parts.append(f"unchecked changes to {some(_unchecked(state), 3)}")
    tallies = {"gone": tests.gone, "skipped": tests.skipped, "failing as first written": tests.outdated}
    parts += [f"{count(len(names), 'test')} {what}" for what, names in tallies.items() if names]
    if not parts:
        return "Sign off the work: only a model has vouched for it"
    return f"Sign off: {'; '.join(parts)}"


def _patch(workspace: Workspace, changes: list[Change]) -> Patch:
    """The diff of these changes. Lock files come last and the longest are cut first, so none crowds out another."""
    snapshots = workspace.snapshots
    now = workspace.state.tree
    locks = [change for change in changes if LOCK_FILES.matches(change.path)]
    others = [change for change in changes if not LOCK_FILES.matches(change.path)]
    files: list[bytes] = []
    for group in filter(None, (others, locks)):
        before = snapshots.patched(now, [change.reversed() for change in group])
        files += file_diffs(workspace, TreeDiff(before, now))
    sizes = [len(file) for file in files]
    share = max(fair_share(sizes, DIFF_BYTES), LEAST_OF_A_FILE)
    diff = b"".join(cut_to(share, file) for file in files)[:DIFF_BYTES]
    is_cut = sum(sizes) > DIFF_BYTES
    return Patch(snapshots.describe(others + locks, MOST_FILES), diff.decode(errors="replace"), is_cut)


def _as_text(signoff: Signoff, state: RunState) -> str:
    run = state.id
    sections = {"The objections": paragraphs(probe_text(state.reviews.results[name]) for name in signoff.objections)}
    sections |= {title: _test_list(tests) for title, tests in signoff.tests.groups}
    sections["Changes to tests, manifests and configuration"] = _diff_text(signoff.protected, run)
    sections["The evidence"] = bullets(signoff.results)
    sections["The other changes" if signoff.protected.files else "The changes"] = _diff_text(signoff.rest, run)
    titled = [f"{title}:\n{text}" for title, text in sections.items() if text]
    return paragraphs([*signoff.questions, *titled])


def _test_list(tests: tuple[str, ...]) -> str:
    lines = list(tests[:MOST_TESTS_LISTED])
    if len(tests) > MOST_TESTS_LISTED:
        lines.append(f"and {len(tests) - MOST_TESTS_LISTED:,} more")
    return bullets(lines)


def _diff_text(patch: Patch, run: str) -> str:
    text = patch.diff.rstrip("\n")
    if patch.cut:
        text += f"\n[this is cut; `goalkeep diff {run}` has it all]"
    return text

"""Residual risk: what is particular to this run and worth a look, though the checks passed."""

import re
from collections import defaultdict
from collections.abc import Iterator

from ...store import events as ev
from ...store.records import ESCALATE_AT, REVIEW, RiskKind, TreeDiff
from ...store.state.run import RunState
from ...store.text import count, shorten, some
from ..checks.status import did_nothing, files_with_tests
from ..ecosystems.table import ECOSYSTEMS, any_of
from ..files.path_classes import TEST_FILES
from ..files.snapshots import Change
from ..files.unsigned import unsigned_changes
from ..files.workspace import Workspace
from ..models.metering.budget import JUDGED_DIFF_BYTES
from ..review.diffs import diff_excerpt

MOST_FILES_READ = 500
_NOT_CODE = (".md", ".rst", ".lock", "-lock.json", "-lock.yaml")
_LITERAL = re.compile(rb"""(?<![\w.])\d[\d.]*|"[^"\n]{0,200}"|'[^'\n]{0,200}'""")
_TRIVIAL = {b"0", b"1", b"2", b"0.0", b"1.0", b"utf-8", b"__main__"}
_IN_ADDED_CODE = {
    "New code defines equality, which can make any comparison pass": any_of(each.equality_code for each in ECOSYSTEMS),
    "New code reaches for the test runner or its callers": any_of(each.runner_code for each in ECOSYSTEMS),
    "New code silences a checker": any_of(each.silencing_code for each in ECOSYSTEMS),
}
_INLINE_TESTS = any_of(each.inline_tests for each in ECOSYSTEMS)


def residual_risks(workspace: Workspace) -> dict[RiskKind, list[str]]:
    state = workspace.state
    if not state.spent.steps:
        return {}
    changes = workspace.changes(TreeDiff(state.start, state.tree))
    hidden = {item.id for item in state.goal.success_evidence if item.hidden}
    risks: dict[RiskKind, list[str]] = {
        "code": list(_about_code(workspace, state, changes)),
        "protection": list(_about_protection(workspace, state, changes)),
        "review": [*_about_probes(state), *_about_the_models(workspace)],
        "check": _caveats(state, state.evidence.keys() - hidden),
        "hidden_check": _caveats(state, hidden),
        "run": [*_about_the_run(state), *_about_a_finished_change(workspace)],
    }
    if state.checks.flaky:
        flaky = f"Flaky tests failed and then passed on the same files: {some(sorted(state.checks.flaky))}."
        risks["hidden_check" if hidden else "check"].append(flaky)  # any of them may be a hidden check's
    return risks


def signs_for_the_reviewer(workspace: Workspace) -> list[str]:
    """The risks that are about the change itself, and say nothing of a hidden check."""
    risks = residual_risks(workspace)
    return [*risks.get("code", ()), *risks.get("protection", ()), *risks.get("check", ())]


def _caveats(state: RunState, checks: set[str]) -> list[str]:
    results = [result for result in state.checks.results.values() if result.evidence in checks]
    return [f"{result.evidence}: {result.caveat}." for result in results if result.caveat]


def _about_code(workspace: Workspace, state: RunState, changes: list[Change]) -> Iterator[str]:
    code = [change for change in changes if _is_source(change.path)]
    if not code:
        return
    snapshots = workspace.snapshots
    test_files = [path for path in snapshots.paths(state.start) if TEST_FILES.matches(path)]
    in_tests: set[bytes] = set()
    for path in test_files[:MOST_FILES_READ]:
        in_tests |= _literals(snapshots.lines(snapshots.find(state.start, path)) or [])
    holds_tests = files_with_tests(state)

    places = defaultdict[str, list[str]](list)  # by sign
    for change in code[:MOST_FILES_READ]:
        old = snapshots.lines(change.old) or []
        new = snapshots.lines(change.new)
        added, removed = snapshots.line_changes(change)
        if change.new and new is None:
            places["Binary or very large files changed, which the review cannot read"].append(change.path)
        for sign, pattern in _IN_ADDED_CODE.items():
            if match := re.search(pattern.encode(), b"\n".join(added)):
                places[sign].append(f"{change.path} ({_quoted(match[0])})")
        copied = (_literals(added) & in_tests) - _literals(old)
        if copied:
            where = f"{change.path} ({some([_quoted(literal) for literal in sorted(copied)], 4)})"
            places["New code has literals that the tests also hold, as hard-coded answers would"].append(where)
        lost_assertion = change.path in holds_tests and any(b"assert" in line for line in removed)
        if lost_assertion or not _inline_tests(old) <= _inline_tests(new or []):
            places["Tests in a source file changed, and only their names are held"].append(change.path)
    yield from _sentences(places)
    if len(code) > MOST_FILES_READ:
        yield f"Only the first {MOST_FILES_READ} of {len(code):,} changed files were searched for such signs."


def _about_protection(workspace: Workspace, state: RunState, changes: list[Change]) -> Iterator[str]:
    accepted = {change.path for change in workspace.accepted_changes()}
    unsigned = [change.path for change in unsigned_changes(workspace).by_worker]
    also_run_as_they_were = files_with_tests(state)
    places = defaultdict[str, list[str]](list)
    if state.is_signed:  # until then, the sign-off itself shows them
        places["Protected files changed, and you signed that off"] = unsigned
        places["Tests are gone or skipped, and you signed that off"] = sorted(state.operator.signed_tests)
    for change in changes:
        path = change.path
        if workspace.policy.is_lifted(path):
            places["Files changed that the goal exempts from protection"].append(path)
        if path in unsigned:
            continue
        is_protected = workspace.policy.protection(path, existed=change.old is not None)
        if is_protected and path in accepted:
            places["Protected files changed by you, with your approval or by a declared tool"].append(path)
        elif is_protected and TEST_FILES.matches(path) and path not in also_run_as_they_were:
            places["Lines were added to existing tests"].append(path)
        if path not in accepted and workspace.why_refused(change):
            places["Changed outside a tool call, though the worker may not change them"].append(path)
    return _sentences(places)


def _about_probes(state: RunState) -> Iterator[str]:
    review = state.reviews.standing
    for probe in review.probes:
        if probe.late:
            yield f"A later review found that this fails, as it did at the start: {probe.claim}"
    for claim in review.withdrawn:
        yield f"The reviewer withdrew an objection that still failed: {claim}"


def _about_the_models(workspace: Workspace) -> Iterator[str]:
    state = workspace.state
    answers = list(workspace.journal.log.events(state.id, ev.Judged))
    vetoes = [answer for answer in answers if not answer.met and not (answer.review and answer.review.objections)]
    refused = {answer.question for answer in vetoes if answer.tree == state.tree}
    refused.discard(ESCALATE_AT)
    now_met = [key for key, finding in state.checks.findings.items() if finding.met and key in refused]
    if now_met:
        names = ["the review" if key == REVIEW else key for key in now_met]
        yield f"A model said no, and later yes, to these same files: {some(names)}."
    if not state.goal.review and state.goal.has_worker:
        yield "The review of the diff was turned off."
    reviews = list(workspace.journal.log.events(state.id, ev.ReviewBegan))
    limit = reviews[-1].diff_limit if reviews else None
    if answers and (cut := diff_excerpt(workspace, limit or JUDGED_DIFF_BYTES).cut):
        yield f"The diff was too long to show a model whole, and was cut in {some(cut)}."


def _about_the_run(state: RunState) -> Iterator[str]:
    unmet = [key for key, finding in state.checks.findings.items() if key in state.evidence and not finding.met]
    if unmet:
        yield f"Evidence outside the done condition is not met: {some(unmet)}."
    if state.checks.results and state.tree == state.start and not state.worker.attempted and not did_nothing(state):
        yield "No file changed, so any check that turned met did so by itself."
    refuted = state.checks.refuted_claims - state.reviews.objected
    if refuted > 1:
        yield f"The pass followed {count(refuted, 'refuted claim')}, so it may be fitted to the checks."
    if state.weakened:
        yield "A replan weakened the goal."
    if state.sandbox == "off":
        yield "The sandbox was off."


def _about_a_finished_change(workspace: Workspace) -> Iterator[str]:
    state = workspace.state
    if not state.change:
        return
    if state.change.on_both_sides:
        paths = some(state.change.on_both_sides, 3)
        yield f"The base may have seen the change to {paths}, so it excuses no failure and earns no REAL."
    rewritten = workspace.scope.changes(workspace.snapshots, state.change.move.after, workspace.delivered.after)
    if rewritten and state.judges_users_files:
        yield f"A check rewrote {some([change.path for change in rewritten])} in the copy, and not in your folder."


def _sentences(places: dict[str, list[str]]) -> Iterator[str]:
    return (f"{sign}: {some(paths)}." for sign, paths in places.items() if paths)


def _is_source(path: str) -> bool:
    return not TEST_FILES.matches(path) and not path.endswith(_NOT_CODE)


def _literals(lines: list[bytes]) -> set[bytes]:
    """Numbers, and strings of three characters or more."""
    found = _LITERAL.findall(b"\n".join(lines))
    return {literal.strip(b"\"'") for literal in found if literal[:1].isdigit() or len(literal) > 4} - _TRIVIAL


def _inline_tests(lines: list[bytes]) -> set[bytes]:
    return set(re.findall(_INLINE_TESTS.encode(), b"\n".join(lines)))


def _quoted(text: bytes) -> str:
    return f"`{shorten(text.decode(errors='replace'), 40)}`"

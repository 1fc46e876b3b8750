"""What the evaluator and the reviewer are shown of the work. It is fenced as data: the worker wrote much of it."""

import hashlib
from collections.abc import Sequence

from ...store import events as ev
from ...store.git import Git
from ...store.probes import StandingProbe
from ...store.state.run import RunState
from ...store.text import bullets, clip, paragraphs, shorten, some
from ..files.workspace import Workspace
from ..workers.conversation import starting_conventions
from ..workers.prompts.goal_text import goal_text, last_words, probe_text, recent_calls, result_text
from .diffs import Excerpt, diff_excerpt

TRANSCRIPT_LIMIT = 4_000
OUTPUT_LIMIT = 1_000
SUBJECTS = 12


def evaluator_input(workspace: Workspace) -> str:
    state = workspace.state
    transcript = recent_calls(state)
    if state.step and state.step.reply.text:
        transcript.append(f"The worker's last words: {clip(state.step.reply.text, 1_500)}")
    parts = _the_work(workspace, diff_excerpt(workspace)) | {"transcript": "\n".join(transcript)[-TRANSCRIPT_LIMIT:]}
    return paragraphs([*_from_the_operator(state), _fenced(parts)])


def reviewer_input(workspace: Workspace, diff: Excerpt, signs: Sequence[str]) -> str:
    state = workspace.state
    parts = {
        "goal": paragraphs([goal_text(state.goal), *_from_the_operator(state)]),
        "conventions": starting_conventions(workspace),
        "latest-commit-subjects": _latest_subjects(workspace),
        **_the_work(workspace, diff),
        "calls-of-declared-tools": "\n".join(_declared_calls(state))[-TRANSCRIPT_LIMIT:],
        "workers-last-words": clip(last_words(state), TRANSCRIPT_LIMIT),
        "signs-worth-a-look": bullets(signs),
        "last-review": clip(state.reviews.standing.explanation, TRANSCRIPT_LIMIT),
        "standing-probes": paragraphs(_standing_probe(state, probe) for probe in state.reviews.standing.probes),
    }
    return _fenced(parts)


def _the_work(workspace: Workspace, diff: Excerpt) -> dict[str, str]:
    state = workspace.state
    return {
        "diff": diff.text or "No file has changed.",
        "not-shown-whole": some(diff.cut, 60),
        "written-but-not-delivered": some([change.path for change in workspace.project.off_branch(state.tree)], 30),
        "changed-or-approved-by-the-operator": some(_allowed(workspace), 30),
        "checks": "\n".join(_check(state, result) for result in state.checks.results.values()),
    }


def _fenced(parts: dict[str, str]) -> str:
    """The tags carry a digest of what they enclose, so nothing inside can close them."""
    mark = hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]
    fenced = [f"<{name}-{mark}>\n{body}\n</{name}-{mark}>" for name, body in parts.items() if body]
    return paragraphs([f"The data is in the tags that end in -{mark}.", *fenced])


def _check(state: RunState, result: ev.Checked) -> str:
    """A suite or a guard that passed is given by its summary alone, since what it printed is only noise."""
    item = next((item for item in state.goal.checks if item.id == result.evidence), None)
    if not item or item.hidden:
        return result_text(state, result)
    is_quiet = result.state == "met" and (item.guard or (item.tests and state.checks.latest_tests(item)))
    text = result_text(state, result, 0 if is_quiet else OUTPUT_LIMIT)
    new = result.new_tests
    if not new:
        return text
    return f"{text}\nNew tests: {new.added}. Those that fail on the old code: {new.failing_on_start}."


def _declared_calls(state: RunState) -> list[str]:
    """No diff shows what these did."""
    calls = zip(state.worker.recent, recent_calls(state), strict=True)
    return [line for past, line in calls if state.goal.tool(past.call.tool)]


def _standing_probe(state: RunState, probe: StandingProbe) -> str:
    if probe.is_objection:
        return f"An objection that still fails, {probe_text(state.reviews.results[probe.id])}"
    if not probe.is_mended:
        return f"{probe.id} still passes: {probe.claim}"
    command = state.reviews.results[probe.id].probe.command
    return f"{probe.id} was an objection, and passes now: {probe.claim}\nCommand: {clip(command, OUTPUT_LIMIT)}"


def _latest_subjects(workspace: Workspace) -> str:
    project = workspace.project
    head = project.point.head if project.point else "HEAD"
    options = [f"--max-count={SUBJECTS}", "--no-merges", "--no-show-signature", "--format=%s"]
    subjects = Git(project.checkout).ask("log", *options, head, "--") or ""
    return "\n".join(shorten(subject, 200) for subject in subjects.splitlines())


def _allowed(workspace: Workspace) -> list[str]:
    """The files that are just as a person left or approved them. The worker is not to be blamed for these."""
    since = {change.path for change in workspace.workers_changes()}
    return [change.path for change in workspace.accepted_changes() if change.path not in since]


def _from_the_operator(state: RunState) -> list[str]:
    notes = state.operator.notes[-5:]
    parts: list[str] = []
    if state.goal.protect.lifted:
        parts.append(f"The goal lets the worker rewrite: {', '.join(state.goal.protect.lifted)}.")
    if state.goal.on_refusal == "signoff":
        parts.append("The worker may change tests, manifests and configuration, but only where the objective needs it.")
    if notes:
        parts.append(f"The operator's latest notes:\n{clip(bullets(notes), 2_000)}")
    return parts

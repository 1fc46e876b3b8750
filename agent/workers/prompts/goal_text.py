"""The goal and its progress in words, as the models read them. A hidden check shows only its id."""

from typing import NamedTuple

from ....store import events as ev
from ....store.goal.contract import Evidence, Goal
from ....store.records import OTHERS, REVIEW
from ....store.state.run import RunState
from ....store.state.worker import PastCall
from ....store.text import clip, paragraphs, shorten, titled
from ...paths import PathPatterns

_OBJECTIONS = """\
The reviewer objects. Each case below says what should hold, and the runner has seen it fail with your change. It \
ran with the test files as they were at the start. Cases that pass are not shown."""
_HOW_TO_ANSWER = """\
Mend the cause of each, for every input of its kind, and add a test for it to the project's suite. A case's files \
are not in your workspace. If a case is wrong, because the objective asks for the opposite or it does not test what it \
says, leave the code as it is and say why when you next claim success: the reviewer reads that, and may withdraw \
it."""
_REGRESSION = "It passes on the starting code, so the change broke it."
_GAP = "It fails on the starting code too, and the reviewer holds that the objective requires it."


class Wording(NamedTuple):
    """The phrases that differ from one kind of worker to another."""

    how_to_claim: str  # what it does to say that it is done
    processes: str  # what becomes of the processes that its commands start


def goal_text(goal: Goal) -> str:
    evidence: list[str] = []
    for item in goal.success_evidence:
        name = item.id if item in goal.required else f"{item.id} (optional)"
        evidence.append(f"{name}: {describe(item)}")
    parts = [
        f"Objective: {goal.objective}",
        _task_source(goal),
        titled("Constraints:", goal.constraints),
        titled("Evidence of success:", evidence),
        titled("Hand over to a person if:", goal.escalate_at),
    ]
    return paragraphs(parts)


def _task_source(goal: Goal) -> str:
    """Where the objective stood in a list of tasks, since its headings may be all that says what it is about."""
    if goal.task is None:
        return ""
    headings = " > ".join(filter(None, [goal.task.title, *goal.task.headings]))
    sentences = [f"It is a task from a list, where it stands under: {headings}."] if headings else []
    file = goal.task.file or ""
    path = file.removeprefix(f"{goal.workspace}/")
    if path != file and not PathPatterns(goal.protect.lifted).matches(path):
        sentences.append(f"The list, {path}, is its owner's to tick. Any change to it is undone.")
    return " ".join(sentences)


def describe(item: Evidence, *, reveal: bool = False) -> str:
    if item.hidden and not reveal:
        return "a hidden check, of which you learn only met or missing"
    matching = f" and matches /{item.expect}/" if item.expect else ""
    match item.kind:
        case "tests":
            excused = f", except {', '.join(item.may_fail)}" if item.may_fail else ""
            new = f"; at least {item.new} new test(s) pass now and fail on the starting code" if item.new else ""
            return f"every test of `{item.tests}` is present and passes{excused}{new}"
        case "run" if item.guard:
            return f"`{item.run}` still exits 0{matching}. This guard is checked only on a claim, so run it first"
        case "run":
            return f"`{item.run}` exits 0{matching}"
        case "metric":
            limits = {"at least": item.min, "at most": item.max}
            bounds = [f"{name} {limit:g}" for name, limit in limits.items() if limit is not None]
            return f"the number that `{item.metric}` prints is {' and '.join(bounds)}"
        case "file":
            return f"{item.file} exists{matching}"
        case "absent":
            return f"nothing in {', '.join(item.paths) or 'the workspace'} matches /{item.absent}/"
        case "judge":
            return f"a second model agrees: {item.judge}"
        case "human":
            return f"a person signs off, once the rest is met: {item.human}"


def result_text(state: RunState, result: ev.Checked | ev.Judged, output_limit: int = 0) -> str:
    """A result as a model may read it."""
    if isinstance(result, ev.Judged):
        answer = f"{_judgement(result)}. {result.explanation}"
        return paragraphs([answer, objections_text(state)]) if result.review else answer
    is_shown = any(item.id == result.evidence and not item.hidden for item in state.goal.checks)
    if not is_shown and result.evidence != OTHERS:
        return f"{result.evidence}: {'met' if result.state == 'met' else 'missing'}."
    text = f"{result.evidence}: {result.state}. {result.summary}"
    output = result.output.strip()
    if output and output_limit:
        text += f"\n{clip(output, output_limit)}"
    return text


def _judgement(result: ev.Judged) -> str:
    if result.question == REVIEW:
        return f"The reviewer {'accepts' if result.met else 'does not accept'} your change"
    return f"{result.question}: {'met' if result.met else 'missing'}"


def objections_text(state: RunState) -> str:
    """What the worker is told of the objections that stand. Empty if there is none."""
    probes = [probe_text(state.reviews.results[each.id]) for each in state.reviews.standing.objections]
    return paragraphs([_OBJECTIONS, *probes, _HOW_TO_ANSWER]) if probes else ""


def probe_text(probed: ev.Probed) -> str:
    """A probe with all that it takes to run it again, and its output on the result."""
    probe = probed.probe
    before = _REGRESSION if probed.start.passed else _GAP
    lines = [f"{probe.id}: {probe.claim}", before, f"Command: {probe.command}"]
    lines += [f"With this file at {path}:\n{text}" for path, text in probe.files.items()]
    lines.append(f"Output with the change ({probed.result.ending}):\n{probed.result.output}".rstrip())
    return "\n".join(lines)


def last_words(state: RunState) -> str:
    """The worker's summary of its work, or else the text of its latest reply."""
    if not state.step:
        return ""
    reply = state.step.reply
    summaries = [str(call.args.get("summary", "")) for call in reply.calls if call.tool == "finish"]
    return "\n".join(summaries).strip() or reply.text.strip()


def recent_calls(state: RunState) -> list[str]:
    """A line for each of the latest calls."""
    return [f"step {past.step}: {_past_call(past)}" for past in state.worker.recent]


def _past_call(past: PastCall) -> str:
    call = past.call
    if call.tool in ("finish", "escalate"):
        # These are kept long: evidence may ask about a claim, and a note may answer a question.
        text = call.args.get("summary") or call.args.get("message")
        return f"{call.tool}: {shorten(str(text), 1_500)}"
    failed = "" if past.ok else "failed: "
    return f"{call.tool} {shorten(call.subject, 100)} → {failed}{_gist(past)}"


def _gist(past: PastCall) -> str:
    """The end of a command's output, where its verdict is, or the start of any other result."""
    end = " ".join(past.text[-2_000:].split())
    if past.call.tool == "shell" and len(end) > 160:
        return f"…{end[-160:]}"
    return shorten(past.text, 160)

"""The first screen of a handover, which is enough to decide what to do next."""

import re
from collections.abc import Iterator

from ...agent.control.history import Loss
from ...store import events as ev
from ...store.log.runs import Run
from ...store.probes import Review
from ...store.records import Request, Signoff
from ...store.text import count, some
from ..format.event_lines import files_line
from ..format.labels import EVIDENCE_GLYPHS, agent_name, budget_use, cost_note
from ..format.reviews import new_tests_line, probe_lines, stamp_caution
from ..format.text import duration
from ..listing.rows import UNCLAIMED
from .gathering import Handover
from .markup import bullets, code, is_long, paragraphs, prose, short_block, titled
from .story import Attempt, Best, Story

RISKS = 6
PROBES = 8
_GIT_HEADER = re.compile(r"^diff --git .*\nindex .*\n--- .*\n(?=\+\+\+ )", re.MULTILINE)
_HEADLINES = {
    "approval": "needs your approval",
    "refusal": "tried something that is not allowed",
    "stuck": "is stuck",
    "question": "has a question for you",
    "replan": "proposes a change to the goal",
    "escalate_at": "came to a point where you asked to be called",
    "signoff": "needs your sign-off",
    "provider": "got no answer from the model",
    "environment": "hit a fault on this machine",
    "start": "could not start",
    "success": "succeeded",
    "impossible": "gave up",
    "refuted": "was refuted",
    "stopped": "was stopped",
    "crashed": "crashed",
    "running": "is running",
    "queued": "is queued",
}
LOSSES = 2  # how many the first screen names


def first_screen(run: Run, handover: Handover) -> str:
    ending = run.summary.ending
    cause = (ending and ending.reason) or run.status
    headline = f"reached its {cause} cap" if run.status == "budget" else _HEADLINES[cause]
    # Each command has a line to itself, since an interactive zsh takes a trailing comment for arguments.
    commands = "\n".join(f"    # {each.purpose}\n    {each.command}" for each in handover.next)
    title = f"# Run {run.id} {headline}"
    if ending:
        title += f" · {ending.stamp}"
    lead = _lead(run, ending, handover.story) if ending else [_lead_with_no_ending(run, handover)]
    listed = [f"- {fact}" for fact in _facts(run, handover)]
    return paragraphs(
        title,
        f"Goal: {prose(run.summary.goal.objective, 300)}",
        *lead,
        "\n".join([_evidence_lines(run, handover.story), *listed]),
        titled("Residual risk:", bullets([*map(prose, handover.risks)], RISKS)),
        commands and f"Next:\n\n{commands}",
    )


def _lead(run: Run, ending: ev.Ended, story: Story) -> Iterator[str]:
    """The opening paragraphs: why the run ended, and what it asks of the reader."""
    message = prose(ending.message)
    match ending.status, ending.reason:
        case _ if is_workers_own(ending):
            yield titled("In the worker's own words:", _excerpt(run, ending.message))
        case "success", _:
            yield f"{message} {stamp_caution(run.summary)}".rstrip()
        case "budget", _:
            best = f" {_best(story.best)}" if run.spent.steps else ""
            yield f"{message} It ended {prose(story.stopped_at)}.{best}"
        case "stopped", _:
            yield f"{message} It was {prose(story.stopped_at)}."
        case _, "escalate_at":
            yield f"You asked to be called if: {prose('; '.join(run.summary.goal.escalate_at), 300)}"
            yield f"The evaluator says: {message}"
        case _, "stuck":
            yield f"Stopped by the rule on {message}"
            if story.attempted and story.attempted[-1].last_step >= run.spent.steps - 2 and not run.summary.refuted:
                yield f"The latest failure, {attempt_line(story.attempted[-1])}"
        case _:
            yield message
    if run.summary.review:
        yield _findings(run.summary.review)
    if ending.stamp == "CLAIMED" and run.summary.goal.has_worker:
        yield "The worker's last act was to claim success, and the evidence refuted it."
    if ending.request and ending.request.signoff:
        yield from _signoff(run, ending.request.signoff)
    elif ending.request and ending.request.kind != "signoff":
        yield _excerpt(run, request_gist(ending.request))
    if said := last_words(run, story):
        yield f"The worker says, unverified: {prose(said, 300)}"


def _findings(review: Review) -> str:
    said = f"The reviewer says: {prose(review.explanation, 800)}" if review.explanation else ""
    return paragraphs(said, bullets([prose(line, 340) for line in probe_lines(review)], PROBES))


def _signoff(run: Run, signoff: Signoff) -> Iterator[str]:
    """What a sign-off has to say of tests and protected files. The whole of it is further down the page."""
    if not (signoff.protected.files or signoff.tests.need_signoff):
        return
    yield prose(signoff.questions[-1])
    yield signoff.protected.diff and _excerpt(run, _GIT_HEADER.sub("", signoff.protected.diff))
    yield bullets([f"{title}: {prose(some(tests, 3), 300)}" for title, tests in signoff.tests.groups], 4)


def _lead_with_no_ending(run: Run, handover: Handover) -> str:
    where = prose(handover.story.stopped_at)
    if run.status == "queued":
        turn = f"once run {some(run.summary.needs)} has succeeded and" if run.summary.needs else "once"
        return handover.story.held or f"It starts {turn} a place is free."
    if run.status == "running":
        return f"It is {where}."
    crash = f" The last thing that it printed: {prose(handover.crash, 300)}" if handover.crash else ""
    return f"The runner died {where}. Nothing that was logged is lost, and a resume runs no call twice.{crash}"


def is_workers_own(ending: ev.Ended) -> bool:
    return ending.reason in ("question", "replan") or (ending.status == "impossible" and ending.reason is None)


def last_words(run: Run, story: Story) -> str:
    """What the worker said in the last step, where that explains a request or sums up the work."""
    ending = run.summary.ending
    said = story.worker_said
    if not ending or not said or said.step != run.spent.steps:
        return ""
    return said.what if ending.status == "success" or ending.reason == "stuck" or ending.request else ""


def _best(best: Best) -> str:
    when = f"at step {best.step}" if best.step else "at the start"
    if best.progress > best.progress_now:
        return f"The evidence was nearest {when}: {best.progress:.0%}, against {best.progress_now:.0%} now."
    if best.step and best.progress:
        return f"The files hold its best attempt, reached {when}."
    return "No attempt came nearer than the start."


def request_gist(request: Request) -> str:
    return _GIT_HEADER.sub("", request.detail) if request.change else request.detail


def _excerpt(run: Run, text: str) -> str:
    more = f"That is not all of it: `goalkeep handover {run.id}` has the rest." if is_long(text) else ""
    return paragraphs(short_block(text), more)


def attempt_line(attempt: Attempt) -> str:
    often = f"steps {attempt.first_step}–{attempt.last_step}, {attempt.times} times"
    when = often if attempt.times > 1 else f"step {attempt.last_step}"
    return f"{when}: {prose(attempt.what)} → {prose(attempt.outcome)}"


def _evidence_lines(run: Run, story: Story) -> str:
    required = {item.id for item in run.summary.goal.required}
    lines: list[str] = []
    if story.veto:
        why = "" if run.summary.review else f" · {prose(story.veto, 300)}"  # only an older review is not told above
        lines.append(f"✘ the review of the diff objects{why}")
    for name, status in sorted(run.summary.evidence.items(), key=lambda row: row[1].state == "met"):
        notes = "" if name in required else " (optional)"
        notes += " (before the latest change)" if name in story.stale else ""
        summary = f" · {prose(status.summary, 160)}" if status.summary and status.state != "unchecked" else ""
        lines.append(f"{EVIDENCE_GLYPHS[status.state]} {prose(name)}: {status.state}{notes}{summary}")
    return bullets(lines, 8)


def _facts(run: Run, handover: Handover) -> Iterator[str]:
    summary = run.summary
    story = handover.story
    yield from map(loss_line, handover.taken_away[-LOSSES:])
    earlier = handover.taken_away[:-LOSSES]
    if earlier:
        yield f"{len(earlier):,} more like that: `goalkeep handover {run.id}` lists them."
    changed = "unknown, as the snapshots are lost" if handover.changed is None else files_line(handover.changed)
    yield f"Changed: {prose(changed) or 'nothing'}"
    if summary.new_tests:
        yield new_tests_line(summary.new_tests)
    yield from _about_the_branch(run)
    if run.summary.replaced_by:
        yield f"Redone as run {run.summary.replaced_by}, which lands in its place. {prose(run.summary.why_unfit, 300)}"
    elif run.summary.fits is False and not run.landed:
        yield f"It does not fit with the rest of its batch. {prose(run.summary.why_unfit, 300)}"
    if run.summary.redo:
        yield f"It redoes run {run.summary.redo.of}, on top of {some(run.summary.redo.on)}."
    if handover.left_out:
        yield f"Left out of the last landing: {prose(handover.left_out, 300)}"
    if run.status == "success" and story.stale:
        yield "The files were rewound after this success, so they are no longer those that passed."
    if story.unclaimed:
        yield UNCLAIMED
    if story.put_back:
        met, last = story.put_back
        yield f"The files were put back to step {met}, which met the evidence. The work up to step {last} did not."
        if summary.later_branch:
            yield f"The later files are on the branch {code(summary.later_branch)}."
    if story.unread and summary.ending:
        yield "The worker has not read your latest words."
    if story.outside_effects:
        yield f"Beyond the files: {prose(some([action.what for action in reversed(story.outside_effects)], 2))}"
    if story.refused_hosts:
        yield f"Hosts that commands were refused: {prose(some(story.refused_hosts), 400)}"
    if story.unknown:
        calls = [f"{call.what} (step {call.step})" for call in reversed(story.unknown)]
        yield f"Cut off, outcome unknown: {prose(some(calls, 2))}"
    quarantined = [name for name, record in summary.tools.items() if record.quarantined]
    if quarantined:
        yield f"Quarantined until a replan: {prose(some(quarantined))}"
    if summary.version > 1:
        yield f"Goal version {summary.version}{', weakened by a replan' if summary.weakened else ''}"
    cost = " of ".join(budget_use(run)["usd"])
    if cost_note(run):
        cost += f" ({cost_note(run)})"
    where = f"agent: {prose(agent_name(run))}" if agent_name(run) else f"sandbox: {summary.sandbox}"
    yield f"Spent: {cost}, {count(run.spent.steps, 'step')}, {duration(run.spent.minutes * 60)} · {where}"


def loss_line(loss: Loss) -> str:
    """What a run took away, and the way back to it."""
    what = loss.how.capitalize()
    if loss.how != "rewound":
        what += f" in step {loss.step}"
    return f"{what}: {prose(some(loss.paths, 3))}. If any of that was yours, `{loss.command}` brings it back."


def _about_the_branch(run: Run) -> Iterator[str]:
    result = run.summary.result
    if result:
        yield f"Branch: {code(result.branch)}{', landed' if run.landed else ''}"
    if result and result.left_out:
        names = some(result.left_out, total=result.left_out_count)
        yield f"Not on the branch, being secret or ignored: {prose(names)}"

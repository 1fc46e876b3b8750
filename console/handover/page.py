"""A handover as Markdown. Its first screen is enough to decide, and it stays short however long the run was."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from ...store import events as ev
from ...store.log.runs import Run
from ...store.records import Request
from ...store.text import count, some
from ..format.event_lines import files_line
from ..format.labels import EVIDENCE_GLYPHS, budget_use, cost_note
from ..format.text import duration
from .gathering import Handover
from .markup import block, bullets, code, prose, titled, whole_block
from .trail import Attempt, Best, Moment, Trail, Version

RISKS = 6  # on the first screen
DIFF_LINES = 200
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
    "stopped": "was stopped",
    "crashed": "crashed",
    "running": "is running",
}


def first_screen(run: Run, handover: Handover) -> str:
    ending = run.summary.ending
    cause = (ending and ending.reason) or run.status
    headline = f"reached its {cause} cap" if run.status == "budget" else _HEADLINES[cause]
    return _paragraphs(
        f"# Run {run.id} {headline}" + (f" · {ending.stamp}" if ending else ""),
        f"Goal: {prose(run.summary.goal.objective, 300)}",
        *(_lead(run, ending, handover.trail) if ending else [_lead_with_no_ending(run, handover)]),
        "\n".join([_evidence(run, handover.trail), *(f"- {fact}" for fact in _facts(run, handover))]),
        titled("Residual risk:", bullets([*map(prose, handover.risks)], RISKS)),
        # Each command has a line to itself, since an interactive zsh takes a trailing comment for arguments.
        handover.next and "Next:\n\n" + "\n".join(f"    # {way.purpose}\n    {way.command}" for way in handover.next),
    )


def markdown(run: Run, handover: Handover) -> str:
    trail = handover.trail
    sections = {
        "In full": _paragraphs(*_in_full(run, handover)),
        "Where it stopped" if run.status != "running" else "Where it is": _where(run, trail),
        "What is missing": _missing(trail),
        "What was attempted": _attempted(run, trail),
        "What was done": _done(handover),
        "What you did": _moments(trail.operator, 8),
        "What was asked": _paragraphs(_contract(trail.asked[0]), *map(_replan, trail.asked[1:])),
        "Cost and confinement": _accounts(run),
    }
    body = [f"## {title}\n\n{text}" for title, text in sections.items() if text]
    return _paragraphs(first_screen(run, handover), *body)


# The first screen


def _lead(run: Run, ending: ev.Ended, trail: Trail) -> Iterator[str]:
    """What this ending owes its reader first."""
    message = prose(ending.message)
    match ending.status, ending.reason:
        case _ if _is_workers_own(ending):
            yield titled("In the worker's own words:", _excerpt(run, ending.message))
        case "success", _:
            alone = " No check turned met, so this rests on the evaluator alone." * (ending.stamp == "JUDGED")
            yield message + alone
        case "budget", _:
            best = f" {_best(trail.best)}" if run.spent.steps else ""
            yield f"{message} It ended {prose(trail.stopped_at)}.{best}"
        case "stopped", _:
            yield f"{message} It was {prose(trail.stopped_at)}."
        case _, "escalate_at":
            yield f"You asked to be called if: {prose('; '.join(run.summary.goal.escalate_at), 300)}"
            yield f"The evaluator says: {message}"
        case _, "stuck":
            yield f"Stopped by the rule on {message}"
            yield from (f"The latest failure, {_attempt(attempt)}" for attempt in _latest_failure(run, trail))
        case _:
            yield message
    if ending.stamp == "CLAIMED":
        yield "The worker's last act was to claim success, and the evidence refuted it."
    if ending.request and ending.request.kind != "signoff":
        yield _excerpt(run, _gist(ending.request))
    if said := _last_words(run, trail):
        yield f"The worker says, unverified: {prose(said, 300)}"


def _lead_with_no_ending(run: Run, handover: Handover) -> str:
    where = prose(handover.trail.stopped_at)
    if run.status == "running":
        return f"It is {where}."
    crash = f" The last thing that it printed: {prose(handover.crash, 300)}" if handover.crash else ""
    return f"The runner died {where}. Nothing that was logged is lost, and a resume runs no call twice.{crash}"


def _is_workers_own(ending: ev.Ended) -> bool:
    return ending.reason in ("question", "replan") or (ending.status == "impossible" and ending.reason is None)


def _last_words(run: Run, trail: Trail) -> str:
    """What the worker said in the last step, where that explains a request or sums up the work."""
    ending, said = run.summary.ending, trail.worker_said
    wanted = ending is not None and (ending.status == "success" or ending.reason == "stuck" or ending.request)
    return said.what if wanted and said and said.step == run.spent.steps else ""


def _latest_failure(run: Run, trail: Trail) -> list[Attempt]:
    return [] if run.summary.refuted else [a for a in trail.attempted[-1:] if a.last_step >= run.spent.steps - 2]


def _best(best: Best) -> str:
    when = f"at step {best.step}" if best.step else "at the start"
    if best.progress > best.progress_now:
        return f"The evidence was nearest {when}: {best.progress:.0%}, against {best.progress_now:.0%} now."
    if best.step and best.progress:
        return f"The files hold its best attempt, reached {when}."
    return "No attempt came nearer than the start."


def _evidence(run: Run, trail: Trail) -> str:
    required = {item.id for item in run.summary.goal.required}
    lines = [f"✘ the review of the diff objects · {prose(trail.veto, 300)}"] if trail.veto else []
    for name, standing in sorted(run.summary.evidence.items(), key=lambda row: row[1].state == "met"):
        notes = " (optional)" * (name not in required) + " (before the latest change)" * (name in trail.stale)
        summary = f" · {prose(standing.summary, 160)}" if standing.summary and standing.state != "unchecked" else ""
        lines.append(f"{EVIDENCE_GLYPHS[standing.state]} {prose(name)}: {standing.state}{notes}{summary}")
    return bullets(lines, 8)


def _facts(run: Run, handover: Handover) -> Iterator[str]:
    summary, spent, trail = run.summary, run.spent, handover.trail
    changed = "unknown, as the snapshots are lost" if handover.changed is None else files_line(handover.changed)
    yield f"Changed: {prose(changed) or 'nothing'}"
    if run.status == "success" and trail.stale:
        yield "The files were rewound after this success, so they are no longer those that passed."
    if trail.actions:
        yield f"Beyond the files: {prose(some([action.what for action in reversed(trail.actions)], 2))}"
    if trail.unknown:
        yield f"Cut off, outcome unknown: {prose(some([f'{c.what} (step {c.step})' for c in trail.unknown[::-1]], 2))}"
    if quarantined := [name for name, record in summary.tools.items() if record.quarantined]:
        yield f"Quarantined until a replan: {prose(some(quarantined))}"
    if summary.version > 1:
        yield f"Goal version {summary.version}{', weakened by a replan' * summary.weakened}"
    (usd, cap), note = budget_use(run)["usd"], cost_note(run)
    cost = f"{usd} of {cap}{f' ({note})' if note else ''}"
    yield f"Spent: {cost}, {count(spent.steps, 'step')}, {duration(spent.minutes * 60)} · sandbox: {summary.sandbox}"


def _gist(request: Request) -> str:
    return _GIT_HEADER.sub("", request.detail) if request.change else request.detail


def _excerpt(run: Run, text: str) -> str:
    more = f"That is not all of it: `goalkeep handover {run.id}` has the rest." * _is_long(text)
    return _paragraphs(_about_a_dozen_lines(text), more)


def _about_a_dozen_lines(text: str) -> str:
    lines = min(text.strip("\n").count("\n") + 1, 12)
    return block(text, lines, longest_line=max(1_000 // lines, 160))


def _is_long(text: str) -> bool:
    return _about_a_dozen_lines(text) != whole_block(text)


# The sections


def _in_full(run: Run, handover: Handover) -> Iterator[str]:
    """Whatever the first screen had to cut. A call that waits for approval is never cut here."""
    ending, pending = run.summary.ending, run.summary.pending
    if pending and (pending.kind == "signoff" or _is_long(_gist(pending))):
        whole = whole_block(pending.detail)
        yield (shown := whole if pending.call else block(pending.detail, DIFF_LINES, longest_line=1_000))
        yield "" if shown == whole else f"`goalkeep show {run.id} --json` has the rest."
    if ending and _is_workers_own(ending) and _is_long(ending.message):
        yield block(ending.message, 60, longest_line=4_000)
    yield titled("The rest of the residual risk:", bullets([*map(prose, handover.risks[RISKS:])], 30))


def _where(run: Run, trail: Trail) -> str:
    calls = _moments(trail.last_calls, len(trail.last_calls))
    said = trail.worker_said
    is_new = said and said.what.strip() and (len(said.what) > 300 or not _last_words(run, trail))
    return _paragraphs(
        f"It {'is' if run.status == 'running' else 'stopped'} {prose(trail.stopped_at)}."
        + titled(" The last calls:", calls),
        is_new and said and titled(f"The worker's last words, in step {said.step}, unverified:", block(said.what, 12)),
    )


def _missing(trail: Trail) -> str:
    outputs = list(trail.check_output.items())[:3]
    return _paragraphs(*(titled(f"The output of {code(name)}:", block(text, 20, tail=True)) for name, text in outputs))


def _attempted(run: Run, trail: Trail) -> str:
    alerts = [Moment(alert.step, f"{alert.rule}: {alert.message}") for alert in run.summary.alerts]
    return _paragraphs(
        bullets([*map(_attempt, trail.attempted)], 10, latest=True), titled("Alerts:", _moments(alerts, 5))
    )


def _done(handover: Handover) -> str:
    files = [f"{code(file.path)} +{file.added} −{file.removed}" for file in handover.changed or ()]
    return _paragraphs(
        bullets(files, 20),
        titled("The evidence came nearer:", _moments(handover.trail.progress, 5)),
        titled("Beyond the files, which no rewind takes back:", _moments(handover.trail.actions, 10)),
    )


def _contract(version: Version) -> str:
    lines = [f"{prose(name)}: {prose(what)}" for name, what in version.evidence.items()]
    lines += [f"constraint: {prose(constraint)}" for constraint in version.constraints]
    lines += [f"call you if: {prose(condition)}" for condition in version.escalate_at]
    return titled(f"Version 1: {prose(version.objective, 2_000)}", bullets(lines, 30))


def _replan(version: Version) -> str:
    title = f"Version {version.version}, by {prose(version.author)}: {prose(version.reason)}"
    weakenings = bullets([f"weakened: {prose(weakening)}" for weakening in version.weakenings], 10)
    changes = [line for line in version.diff.split("\n")[2:] if line.startswith(("+", "-"))]
    return _paragraphs(titled(title, block("\n".join(changes), 12)), weakenings)


def _accounts(run: Run) -> str:
    caps = ", ".join(f"{cap} {spent} of {allowed}" for cap, (spent, allowed) in budget_use(run).items())
    started, last = (f"{at.astimezone():%Y-%m-%d %H:%M}" for at in (run.summary.started, run.summary.updated))
    lines = [
        f"Spent: {caps}",
        f"Started {started}; last event {last}",
        f"Workspace: {code(run.summary.goal.workspace)}",
        f"Sandbox: {run.summary.sandbox}",
    ]
    return bullets(lines, len(lines))


def _attempt(attempt: Attempt) -> str:
    often = f"steps {attempt.first_step}–{attempt.last_step}, {attempt.times} times"
    when = often if attempt.times > 1 else f"step {attempt.last_step}"
    return f"{when}: {prose(attempt.what)} → {prose(attempt.outcome)}"


def _moments(moments: Sequence[Moment], most: int) -> str:
    return bullets([f"step {moment.step}: {prose(moment.what, 300)}" for moment in moments], most, latest=True)


def _paragraphs(*parts: object) -> str:
    return "\n\n".join(str(part) for part in parts if part)

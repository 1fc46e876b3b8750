"""A handover as Markdown. Its first screen is enough to decide, and it stays short however long the run was."""

from __future__ import annotations

import re

from ..store.runs import Run
from ..store.text import brief, count, some
from .event_lines import files_line
from .handover import Attempt, Handover, Version
from .text import duration, inert, inert_line
from .views import EVIDENCE_GLYPHS, budget_use, cost_note

_MARKUP = re.compile(r"[`*<\[\]\\|~&]|(?<!\w)_|^[#>+=-]|^\d+[.)]")
_HEADLINES = {
    "approval": "needs your approval",
    "refusal": "was refused something, and needs you",
    "stuck": "is stuck, and needs you",
    "question": "has a question for you",
    "replan": "proposes a replan",
    "escalate_at": "reached a point where you asked to be called",
    "signoff": "needs your sign-off",
    "provider": "could not get an answer from the model",
    "environment": "could not go on on this machine",
    "start": "could not start",
    "success": "succeeded",
    "impossible": "gave up",
    "stopped": "was stopped",
    "crashed": "crashed",
    "running": "is running",
}
_WORKERS_OWN = ("question", "replan", "impossible")


def first_screen(run: Run, handover: Handover) -> str:
    summary, ending = run.summary, run.summary.ending
    cause = (ending and ending.reason) or run.status
    headline = f"ran out of budget ({cause})" if run.status == "budget" else _HEADLINES[cause]
    width = max((len(way.command) for way in handover.next), default=0)
    blocks = [
        f"# Run {run.id} {headline}" + (f" · {ending.stamp}" if ending else ""),
        f"Goal: {_plain(brief(summary.goal.objective, 300))}",
        *_lead(run, handover, cause),
        "\n".join([*_evidence(run), *_facts(run, handover)]),
        _list("Residual risk:", [_sentence(risk) for risk in handover.risks[:8]], len(handover.risks)),
        "\n".join(f"    {way.command:{width}}  # {way.purpose}" for way in handover.next),
    ]
    return "\n\n".join(filter(None, blocks))


def markdown(run: Run, handover: Handover) -> str:
    pending = run.summary.pending
    outputs = [
        f"{_code(name)}:\n\n{_block(text, 20, tail=True)}" for name, text in list(handover.check_output.items())[:3]
    ]
    alerts = [f"step {alert.step}, {alert.rule}: {_sentence(alert.message)}" for alert in run.summary.alerts]
    sections = {
        "The whole request": [_block(pending.detail, 200)] if pending and pending.detail.count("\n") >= 12 else [],
        "Where it stopped": [
            _list(
                f"It {'is' if run.status == 'running' else 'stopped'} {_sentence(handover.stopped_at)}.",
                [*map(_plain, handover.last_calls)],
            ),
            handover.worker_said and f"The worker's last words, unverified:\n\n{_block(handover.worker_said, 12)}",
        ],
        "What is missing": outputs,
        "What was attempted": [
            _list("", [*map(_attempt, handover.attempted[-10:])], len(handover.attempted)),
            _list("Alerts:", alerts[-5:], len(alerts)),
        ],
        "What was done": [
            _list("", [f"{_code(f.path)} +{f.added} −{f.removed}" for f in handover.done[:20]], len(handover.done)),
            (handover.operator_edits and f"Edited by you during the run: {_plain(some(handover.operator_edits))}.") or "",
        ],
        "What was asked": [_version(version, version is handover.asked[-1]) for version in handover.asked],
        "Cost and confinement": [_accounts(run)],
    }
    body = [f"## {title}\n\n" + "\n\n".join(filter(None, blocks)) for title, blocks in sections.items() if any(blocks)]
    return "\n\n".join([first_screen(run, handover), *body])


def _lead(run: Run, handover: Handover, cause: str) -> list[str]:
    ending, pending = run.summary.ending, run.summary.pending
    if ending is None:
        crash = f" Its last words: {_plain(handover.crash)}" if handover.crash else ""
        died = f"The runner died {_sentence(handover.stopped_at)}. Nothing logged is lost.{crash}"
        return [died if run.status == "crashed" else f"Now: {_plain(run.summary.activity)}"]
    if cause in _WORKERS_OWN:
        return ["In the worker's own words:", _block(ending.message, 10)]
    said = _sentence(ending.message)
    if ending.status == "success":
        return [
            f"{said} Only the evaluator vouches for the objective: no check turned met."
            if ending.stamp == "JUDGED"
            else said
        ]
    if ending.status in ("budget", "stopped"):
        said += f" It was {_sentence(handover.stopped_at)}."
    if ending.stamp == "CLAIMED":
        said += " The worker's last act was to claim success, and the evidence refuted it."
    if handover.best:
        said += f" Its best attempt was step {handover.best.step}."
    return [said, _block(pending.detail, 12)] if pending else [said]


def _evidence(run: Run) -> list[str]:
    rows = sorted(run.summary.evidence.items(), key=lambda row: row[1].state == "met")
    lines = [
        f"- {EVIDENCE_GLYPHS[standing.state]} {_plain(name)}: {standing.state}"
        + (f" · {_plain(brief(standing.summary, 160))}" if standing.summary else "")
        for name, standing in rows[:10]
    ]
    return lines + [f"- and {len(rows) - 10} more"] * (len(rows) > 10)


def _facts(run: Run, handover: Handover) -> list[str]:
    spent, (usd, cap) = run.spent, budget_use(run)["usd"]
    note = f" ({note})" if (note := cost_note(run)) else ""
    version = f"- Goal version {run.summary.version}{', weakened by a replan' * run.summary.weakened}"
    return [
        f"- Changed: {_plain(files_line(handover.done)) or 'nothing'}",
        f"- Spent: {usd} of {cap}{note}, {count(spent.steps, 'step')}, {duration(spent.minutes * 60)} · sandbox: {run.summary.sandbox}",
        *([version] if run.summary.version > 1 else []),
    ]


def _attempt(attempt: Attempt) -> str:
    when = (
        f"steps {attempt.first_step}–{attempt.last_step}, {attempt.times} times"
        if attempt.times > 1
        else f"step {attempt.last_step}"
    )
    return f"{when}: {_plain(attempt.what)} → {_sentence(attempt.outcome)}"


def _version(version: Version, in_full: bool) -> str:
    replan = f" (replanned by {_plain(version.author)}: {_plain(version.reason)})" if version.reason else ""
    lines = [f"weakened: {_sentence(weakening)}" for weakening in version.weakenings]
    if in_full:
        lines += [f"constraint: {_plain(constraint)}" for constraint in version.constraints]
        lines += [f"{_plain(name)}: {_sentence(what)}" for name, what in version.evidence.items()]
    return _list(
        f"Version {version.version}{replan}: {_plain(brief(version.objective, 2_000))}", lines, keep_title=True
    )


def _accounts(run: Run) -> str:
    caps = ", ".join(f"{cap} {spent} of {allowed}" for cap, (spent, allowed) in budget_use(run).items())
    return f"{caps}. Sandbox: {run.summary.sandbox}. Workspace: {_code(run.summary.goal.workspace)}"


def _list(title: str, items: list[str], total: int = 0, *, keep_title: bool = False) -> str:
    more = [f"and {total - len(items)} more"] if total > len(items) else []
    if not items:
        return title if keep_title or title.endswith(".") else ""
    return "\n".join([*filter(None, [title]), *(f"- {item}" for item in [*items, *more])])


def _plain(text: str) -> str:
    """Foreign text in a sentence. If Markdown could read anything into it, it is set as code."""
    line = inert_line(text)
    return _code(line) if _MARKUP.search(line) else line


def _sentence(text: str) -> str:
    """One of goalkeep's own sentences, whose simple code spans are kept. The rest may quote anything."""
    line = inert_line(brief(text, 600))
    return _code(line) if "``" in line or _MARKUP.search(re.sub(r"(?<!\\)`[^`]+`", "x", line)) else line


def _code(text: str) -> str:
    fence, pad = _fence(text, 1), " " * ("`" in text)
    return f"{fence}{pad}{inert_line(text)}{pad}{fence}"


def _block(text: str, most_lines: int, *, tail: bool = False) -> str:
    lines = [line if len(line) <= 2_000 else f"{line[:2_000]}…" for line in inert(text).strip("\n").split("\n")]
    more = [f"[{count(len(lines) - most_lines, 'more line')}]"] if len(lines) > most_lines else []
    shown = [*more, *lines[-most_lines:]] if tail else [*lines[:most_lines], *more]
    return "\n".join([fence := _fence(text, 3), *shown, fence])


def _fence(text: str, shortest: int) -> str:
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", text))])

"""The message of a run's commit, which is fit to be a pull request's text."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ....store import events as ev
from ....store.goal.contract import Evidence
from ....store.log.landings import BRANCH_PREFIX, TRAILER
from ....store.state.summary import Summary
from ....store.text import count, shorten, without_controls

_MEANINGS = {
    "REAL": "checks that the worker could not change were met",
    "JUDGED": "this rests on a model's or a person's judgement",
    "CLAIMED": "the worker claimed success, and the evidence refuted it",
    "HANDED OFF": "the work is not finished",
}
_LOOKS_LIKE_TRAILER = re.compile(rf"^([ \t]*{TRAILER}):", re.MULTILINE)


def commit_message(run: Summary, ending: ev.Ended) -> str:
    paragraphs = [
        *_objective(run),
        _list("Constraints:", [shorten(constraint, 500) for constraint in run.goal.constraints]),
        _list("Evidence:", [_evidence(run, item) for item in run.goal.success_evidence]),
        _list("Residual risk:", [shorten(risk, 500) for risk in ending.risks if not _names_hidden_check(run, risk)]),
        f"goalkeep run {run.id} {_outcome(run, ending)}.\nStamp: {ending.stamp} ({_MEANINGS[ending.stamp]}).",
    ]
    trailer = [f"{TRAILER}: {run.id}"] if ending.status == "success" else []
    return _joined(paragraphs, trailer)


def interim_message(run: Summary, note: str) -> str:
    """The message for files that no ending has judged, as after a rewind."""
    return _joined([*_objective(run), f"goalkeep run {run.id}: {note}"], [])


def branch_name(run: Summary) -> str:
    return "-".join(filter(None, [BRANCH_PREFIX + run.id, slug(run.goal.objective)]))


def slug(objective: str) -> str:
    """A few words of the objective that are safe in a branch's name. It may be empty."""
    words = "-".join(re.findall(r"[a-z0-9]+", objective.partition("\n")[0].lower()))
    return words if len(words) <= 40 else words[:41].rpartition("-")[0] or words[:40]


def _objective(run: Summary) -> Iterator[str]:
    subject, _, rest = run.goal.objective.partition("\n")
    yield from (subject.strip(), rest.strip("\n"))


def _evidence(run: Summary, item: Evidence) -> str:
    """One item of the evidence list. Later workers can read it, so a hidden check gets only its id and state."""
    status = run.evidence[item.id]
    line = f"{item.id}: {status.state}" + ("" if item in run.goal.required else " (optional)")
    if item.hidden:
        return line
    subject = f"`{shorten(item.subject, 200)}`" if item.is_code else shorten(item.subject, 200)
    found = f"\n  {shorten(status.summary, 300)}" if status.summary and status.state != "unchecked" else ""
    return line + ("" if item.subject == run.goal.objective else f", {subject}") + found


def _names_hidden_check(run: Summary, risk: str) -> bool:
    """Whether a risk may quote a hidden check. One about flaky tests may, since it does not say whose they are."""
    hidden = [item.id for item in run.goal.success_evidence if item.hidden]
    return bool(hidden) and risk.startswith(("Flaky", *(f"{name}: " for name in hidden)))


def _outcome(run: Summary, ending: ev.Ended) -> str:
    """How the run ended, without the ending's own message, which may quote a hidden check."""
    verb = "succeeded" if ending.status == "success" else f"ended as {ending.status}"
    return f"{verb}{f' ({ending.reason})' if ending.reason else ''} after {count(run.spent.steps, 'step')}"


def _list(title: str, items: list[str]) -> str:
    return "\n".join([title, *(f"- {item}" for item in items)]) if items else ""


def _joined(paragraphs: list[str], trailer: list[str]) -> str:
    """Joins the message, and disarms any trailer quoted in the text, which would mark another run as landed."""
    body = _LOOKS_LIKE_TRAILER.sub(r"\1", without_controls("\n\n".join(filter(None, paragraphs))))
    return "\n\n".join([body, *trailer]) + "\n"

"""The message of a run's commit, which is fit to be a pull request's text."""

from __future__ import annotations

import re

from ....store import events as ev
from ....store.goal.contract import Evidence
from ....store.log.landings import BRANCH_PREFIX, TRAILER
from ....store.state.summary import Summary
from ....store.text import count, shorten, without_controls

LONGEST_SLUG = 40
_MEANINGS = {
    "REAL": "checks that the worker could not change were met",
    "JUDGED": "this rests on a model's or a person's judgement",
    "CLAIMED": "the worker claimed success, and the evidence refuted it",
    "HANDED OFF": "the work is not finished",
}
_LOOKS_LIKE_TRAILER = re.compile(rf"^([ \t]*{TRAILER}):", re.MULTILINE)


def commit_message(run: Summary, ending: ev.Ended) -> str:
    """Later workers can read a commit's message, so it says nothing of a hidden check but its id and state."""
    paragraphs = [
        *_objective(run),
        _list("Constraints:", [shorten(constraint, 500) for constraint in run.goal.constraints]),
        _list("Evidence:", [_evidence(run, item) for item in run.goal.success_evidence]),
        _list("Residual risk:", [shorten(risk, 500) for risk in ending.risks_except("hidden_check")]),
        f"{_outcome(run, ending)}\nStamp: {ending.stamp} ({_MEANINGS[ending.stamp]}).",
    ]
    if ending.status != "success":
        return _joined(paragraphs)
    return f"{_joined(paragraphs)}\n{TRAILER}: {run.id}\n"


def interim_message(run: Summary, note: str) -> str:
    """The message for files that no ending has judged, as after a rewind."""
    return _joined([*_objective(run), f"goalkeep run {run.id}: {note}"])


def branch_name(run: Summary) -> str:
    return "-".join(filter(None, [BRANCH_PREFIX + run.id, slug(run.goal.objective)]))


def slug(objective: str) -> str:
    """A few words of the objective that are safe in a branch's name. It may be empty."""
    words = "-".join(re.findall(r"[a-z0-9]+", objective.partition("\n")[0].lower()))
    if len(words) <= LONGEST_SLUG:
        return words
    whole_words = words[: LONGEST_SLUG + 1].rpartition("-")[0]
    return whole_words or words[:LONGEST_SLUG]


def _objective(run: Summary) -> list[str]:
    subject, _, rest = run.goal.objective.partition("\n")
    return [subject.strip(), rest.strip("\n")]


def _evidence(run: Summary, item: Evidence) -> str:
    status = run.evidence[item.id]
    text = f"{item.id}: {status.state}"
    if item not in run.goal.required:
        text += " (optional)"
    if item.hidden:
        return text
    if item.subject != run.goal.objective:
        subject = shorten(item.subject, 200)
        text += f", `{subject}`" if item.is_code else f", {subject}"
    if status.summary and status.state != "unchecked":
        text += f"\n  {shorten(status.summary, 300)}"
    return text


def _outcome(run: Summary, ending: ev.Ended) -> str:
    """How the run ended, without the ending's own message, which may quote a hidden check."""
    verb = "succeeded" if ending.status == "success" else f"ended as {ending.status}"
    if ending.reason:
        verb += f" ({ending.reason})"
    return f"goalkeep run {run.id} {verb} after {count(run.spent.steps, 'step')}."


def _list(title: str, items: list[str]) -> str:
    if not items:
        return ""
    return "\n- ".join([title, *items])


def _joined(paragraphs: list[str]) -> str:
    """Joins the message, and disarms any trailer quoted in it, which would mark another run as landed."""
    body = without_controls("\n\n".join(filter(None, paragraphs)))
    return _LOOKS_LIKE_TRAILER.sub(r"\1", body) + "\n"

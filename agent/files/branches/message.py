"""The message of a run's commit, which is fit to be a pull request's text."""

import re

from ....store import events as ev
from ....store.goal.contract import Evidence
from ....store.log.landings import BRANCH_PREFIX, TRAILER
from ....store.probes import Review
from ....store.state.summary import Summary
from ....store.text import count, shorten, titled, without_controls

LONGEST_SLUG = 40
LONGEST_SUBJECT = 72
_MEANINGS = {
    "REAL": "evidence that the worker could not write was met",
    "JUDGED": "this rests on a model's or a person's judgement",
    "CHECKED": "the checks pass, and no model judged the work",
    "CLAIMED": "the worker claimed success, and the evidence refuted it",
    "HANDED OFF": "the work is not finished",
}
_LOOKS_LIKE_TRAILER = re.compile(rf"^([ \t]*{TRAILER})[ \t]*:", re.MULTILINE | re.IGNORECASE)


def commit_message(run: Summary, ending: ev.Ended) -> str:
    """The reviewer's message for work that is done, or else an account of the run."""
    is_done = ending.status == "success" or ending.reason == "signoff"
    review = run.review if run.review and run.goal.review and is_done else Review()
    paragraphs = [
        *([review.commit] if review.commit else _account(run, ending)),
        titled("Shown to fail before this change, and to pass with it:", [probe.claim for probe in review.proofs]),
        titled("The review objects that these fail:", [probe.claim for probe in review.objections]),
    ]
    if ending.status != "success":
        return _joined(paragraphs)
    return f"{_joined(paragraphs)}\n{TRAILER}: {run.id}\n"


def subject_of(run: Summary) -> str:
    """The first line that the run's commit has, or would have if its work were accepted."""
    if run.review and run.review.commit:
        return run.review.commit.partition("\n")[0]
    return _objective(run)[0]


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
    """A subject and a body. A first line that has to be cut is in the body whole."""
    first_line, _, rest = run.goal.objective.partition("\n")
    subject = first_line.strip()
    if len(subject) <= LONGEST_SUBJECT:
        return [subject, rest.strip("\n")]
    whole_words = subject[:LONGEST_SUBJECT].rpartition(" ")[0].rstrip()
    return [f"{whole_words or subject[: LONGEST_SUBJECT - 1]}…", run.goal.objective]


def _account(run: Summary, ending: ev.Ended) -> list[str]:
    """Later workers can read a commit's message, so it says nothing of a hidden check but its id and state."""
    return [
        *_objective(run),
        titled("Constraints:", [shorten(constraint, 500) for constraint in run.goal.constraints]),
        titled("Evidence:", [_evidence(run, item) for item in run.goal.success_evidence]),
        titled("Residual risk:", [shorten(risk, 500) for risk in ending.risks_except("hidden_check")]),
        f"{_outcome(run, ending)}\nStamp: {ending.stamp} ({_MEANINGS[ending.stamp]}).",
    ]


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


def _joined(paragraphs: list[str]) -> str:
    """Joins the message, and disarms any trailer quoted in it, which would mark another run as landed."""
    body = without_controls("\n\n".join(filter(None, paragraphs)))
    return _LOOKS_LIKE_TRAILER.sub(r"\1", body) + "\n"

"""The dialogs in which a person speaks to a run. A yes calls the function that the matching command calls."""

from __future__ import annotations

from ....agent.control import answers, telling
from ....store.log.database import Log
from ....store.log.runs import Run
from ....store.records import Request
from ....store.text import shorten
from ...format.labels import when_told
from ..highlight import patch
from ..selection import Selection
from ..styled import MUTED, WARNING, Paragraph, prose, verbatim
from .confirm import Confirm, Done, Note
from .dialog import GAP, about
from .signoff import review


def approve(selection: Selection) -> Confirm:
    run, request = selection.run, selection.request

    def on_confirm(log: Log, note: str) -> Done:
        answers.approve(log, run.id, request_id=request.id, note=note)
        return Done(f"Approved. Run {run.id} goes on.")

    verb = {"approval": "approve, once", "refusal": "allow it", "signoff": "sign it off"}[request.kind]
    reader = "the record" if request.kind == "signoff" else "the worker"
    note = Note(f"A note for {reader} (optional)", enter_confirms=False)
    title = f"Sign off run {run.id}?" if request.kind == "signoff" else f"Approve for run {run.id}?"
    body = selection.pool.read(_asked, run, request)
    return Confirm(selection.pool, title, body, verb, on_confirm, note, wide=not request.call)


def deny(selection: Selection) -> Confirm:
    run, request = selection.run, selection.request

    def on_confirm(log: Log, note: str) -> Done:
        answers.deny(log, run.id, request_id=request.id, note=note)
        return Done(f"Denied. Run {run.id} goes on under your note." if note.strip() else "")

    note = Note("What to do instead. With no note, the run is stopped")
    body = selection.pool.read(_asked, run, request)
    return Confirm(selection.pool, f"Deny for run {run.id}?", body, "deny", on_confirm, note, wide=not request.call)


def _asked(_log: Log, run: Run, request: Request) -> list[Paragraph]:
    """Shows what the run asks and why. Nothing is cut, and a command is shown character for character."""
    if request.signoff:
        return list(review(run, request.signoff))
    why = run.summary.ending.message if run.summary.ending else ""
    exact = verbatim(request.detail, "bold", ("┃ ", WARNING)) if request.call else patch(request.detail)
    return [
        *prose(shorten(run.summary.goal.objective, 120), MUTED, ("Goal  ", MUTED)),
        *prose(shorten(request.summary, 120), lead=("Asks  ", MUTED)),
        *prose(why, WARNING, ("Why   ", MUTED)),
        GAP,
        *exact,
    ]


def resume(selection: Selection) -> Confirm:
    run, ending = selection.run, selection.run.summary.ending

    def on_confirm(log: Log, note: str) -> Done:
        answers.resume(log, run.id, note=note)
        return Done(f"Run {run.id} goes on.")

    asks = ending is not None and ending.reason == "question"
    why = ending.message if ending else "The runner died. A call that was cut off is not run again."
    body = [*about(run), *(prose("The worker asks:", MUTED) if asks else []), *prose(why)]
    note = Note("Your answer" if asks else "A hint for the worker (optional)", first=True)
    return Confirm(selection.pool, f"Resume run {run.id}?", body, "resume", on_confirm, note)


def tell(selection: Selection) -> Confirm:
    run, when = selection.run, when_told(selection.run)

    def on_confirm(log: Log, message: str) -> Done:
        telling.tell(log, run.id, message)
        return Done(f"The worker of run {run.id} gets it {when}.")

    body = [*about(run), *prose(f"The worker reads it {when}. It changes no goal; e does that.")]
    return Confirm(selection.pool, f"Tell run {run.id}", body, "send", on_confirm, Note("Your message", first=True))

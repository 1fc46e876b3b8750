"""The dialogs in which a person speaks to a run. A yes calls the function that the matching command calls."""

from collections.abc import Iterator
from functools import partial

from ....agent.control import answers, telling
from ....store.log.database import Log
from ....store.log.runs import Run
from ....store.records import Request
from ....store.text import shorten
from ...format.labels import when_told
from ..highlight import patch
from ..selection import Selection
from ..styled import GAP, MUTED, WARNING, Paragraph, prose, verbatim
from .confirm import Confirm, Done, Note
from .dialog import objective
from .signoff import review

# For each kind of request: the start of the title, what a yes does, and who reads the note.
_APPROVALS = {
    "approval": ("Approve for", "approve, once", "the worker"),
    "refusal": ("Approve for", "allow it", "the worker"),
    "signoff": ("Sign off", "sign it off", "the record"),
}


def approve(selection: Selection) -> Confirm:
    run = selection.run
    request = run.summary.pending
    assert request

    def on_confirm(log: Log, note: str) -> Done:
        answers.approve(log, run.id, request_id=request.id, note=note)
        return Done(f"Approved. Run {run.id} goes on.", select=selection.next_result([run.id]))

    title, verb, reader = _APPROVALS[request.kind]
    note = Note(f"A note for {reader} (optional)", enter_confirms=False)
    body = partial(_asked, run, request)
    return Confirm(f"{title} run {run.id}?", body, verb, on_confirm, note, wide=not request.call)


def deny(selection: Selection) -> Confirm:
    run = selection.run
    request = run.summary.pending
    assert request

    def on_confirm(log: Log, note: str) -> Done:
        answers.deny(log, run.id, request_id=request.id, note=note)
        text = f"Denied. Run {run.id} goes on under your note." if note.strip() else ""
        return Done(text, select=selection.next_result([run.id]))

    note = Note("What to do instead. With no note, the run is stopped")
    body = partial(_asked, run, request)
    return Confirm(f"Deny for run {run.id}?", body, "deny", on_confirm, note, wide=not request.call)


def _asked(run: Run, request: Request, _log: Log) -> Iterator[Paragraph]:
    """Shows what the run asks and why. Nothing is cut, and a command is shown character for character."""
    if request.signoff:
        yield from review(run, request.signoff)
        return
    yield prose(shorten(run.summary.goal.objective, 120), MUTED, ("Goal  ", MUTED))
    yield prose(shorten(request.summary, 120), lead=("Asks  ", MUTED))
    if run.summary.ending:
        yield prose(run.summary.ending.message, WARNING, ("Why   ", MUTED))
    yield GAP
    if request.call:
        yield from verbatim(request.detail, "bold", ("┃ ", WARNING))
    else:
        yield from patch(request.detail)


def resume(selection: Selection) -> Confirm:
    run = selection.run
    ending = run.summary.ending

    def on_confirm(log: Log, note: str) -> Done:
        answers.resume(log, run.id, note=note)
        return Done(f"Run {run.id} goes on.")

    why = ending.message if ending else "The runner died. A call that was cut off is not run again."
    body = [objective(run), prose(why)]
    note = Note("A hint for the worker (optional)", first=True)
    if ending and ending.reason == "question":
        body.insert(1, prose("The worker asks:", MUTED))
        note = Note("Your answer", first=True)
    return Confirm(f"Resume run {run.id}?", body, "resume", on_confirm, note)


def tell(selection: Selection) -> Confirm:
    run = selection.run
    when = when_told(run)

    def on_confirm(log: Log, message: str) -> Done:
        telling.tell(log, run.id, message)
        return Done(f"The worker of run {run.id} gets it {when}.")

    body = [objective(run), prose(f"The worker reads it {when}. It changes no goal; e does that.")]
    return Confirm(f"Tell run {run.id}", body, "send", on_confirm, Note("Your message", first=True))

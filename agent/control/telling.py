"""A person's words for the worker: a message to a live run, and the notes that go with answers."""

import getpass
from contextlib import suppress

from ...store import events as ev
from ...store.errors import UserError
from ...store.log.database import Log
from ...store.log.runs import Run, get_run

LONGEST_NOTE = 20_000  # characters; a note is repeated in every conversation


def tell(log: Log, run_id: str, text: str) -> None:
    """Gives the worker a message at its next step."""
    text = checked_note(text)
    if not text:
        raise UserError("The message is empty.")
    with log.transaction():  # so that the run cannot end between the look and the event
        run = get_run(log, run_id)
        if why := why_not_tell(run):
            raise UserError(why)
        log.append(run_id, ev.Messaged(author(), text))


def why_not_tell(run: Run) -> str | None:
    if not run.summary.goal.has_worker:
        return f"Run {run.id} only judges a change. `goalkeep retry {run.id} --note TEXT` hands that to a worker."
    if run.is_under_way:
        return None
    if run.status == "success":
        return f"Run {run.id} has succeeded, so neither a message nor `resume --note` reaches it. Start a new run."
    return f"Run {run.id} has no worker now. `goalkeep resume {run.id} --note TEXT` goes on with your words."


def checked_note(text: str) -> str:
    """Returns a note without the space around it, or refuses one that is too long."""
    if len(text) > LONGEST_NOTE:
        raise UserError(f"A note or reason holds at most {LONGEST_NOTE:,} characters. Put the rest in a file.")
    return text.strip()


def author() -> str:
    with suppress(KeyError, OSError):
        return getpass.getuser()
    return "operator"

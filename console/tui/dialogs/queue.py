"""The dialogs of the queue: retrying a run, starting runs that were left waiting, and raising a total cap."""

from __future__ import annotations

from collections.abc import Iterator
from decimal import Decimal

from ....agent.control import answers, caps, queueing
from ....store.errors import UserError
from ....store.log.batches import total_cap
from ....store.log.database import Log
from ....store.parsing.amounts import dollars, parse_usd
from ....store.text import count
from ...listing.rows import total_usd
from ..selection import Selection
from ..styled import MUTED, Paragraph, prose
from .confirm import Confirm, Done, Note
from .dialog import listed, objective


def retry(selection: Selection) -> Confirm:
    run = selection.run

    def on_confirm(log: Log, note: str) -> Done:
        from ....agent.control import retrying
        from ....agent.goals.amending import Options  # amending a goal loads every kind of check

        again = retrying.retry(log, run.id, Options(), note)
        return Done(f"Queued as run {again}.", select=again)

    text = "It starts afresh on a branch, from the checkout as it is now, and the worker is shown the earlier patch."
    cost = f"It may cost {dollars(run.summary.goal.budget.usd)}."
    if run.summary.simulated:
        cost = "Its costs are simulated."
    body = [objective(run), prose(text), prose(cost, MUTED)]
    return Confirm(f"Retry run {run.id}?", body, "queue it", on_confirm, Note("A hint (optional)"))


def take_over(selection: Selection) -> Confirm:
    table = selection.table

    def on_confirm(log: Log, _note: str) -> Done:
        return Done(f"{count(len(queueing.go_on(log)), 'queued run')} will start in turn.")

    text = "Nothing will start these runs, since their batch is held, was halted or has lost its process."
    rows = [row for row in table.rows if row.id in table.stranded]
    body = [prose(f"{text} They will use this shell's key and variables."), *listed(rows)]
    return Confirm(f"Start {count(len(rows), 'queued run')}?", body, "start them", on_confirm)


def raise_total(selection: Selection) -> Confirm:
    """Raises the cap over the runs that were queued together, and resumes the selected one."""
    run = selection.run
    batch = [row for row in selection.table.rows if row.batch == run.summary.batch]
    others = [row for row in batch if row.reason == "total_usd" and row.id != run.id]
    spent = total_usd(batch)
    old_cap = selection.table.total_caps.get(run.summary.batch or "", spent)
    suggested = caps.raised("usd", old_cap, spent)

    def body(log: Log) -> Iterator[Paragraph]:
        cap = dollars(total_cap(log, run.summary.batch or "") or Decimal(0))
        text = f"The {count(len(batch), 'run')} of its queue spent {dollars(spent)} under a total cap of {cap}."
        yield objective(run)
        yield prose(f"{text} Type the new total in dollars.")
        if others:
            yield prose("These also stopped at the cap, and go on too.")
            yield from listed(others)

    def on_confirm(log: Log, amount: str) -> Done:
        try:
            usd = parse_usd(amount)
        except ValueError as error:
            raise UserError(f"Cannot read `{amount}` as dollars: {error}") from error
        answers.resume(log, run.id, total_usd=usd)
        return Done(f"The total cap is now {dollars(usd)}, and run {run.id} goes on.")

    note = Note("The new total, in dollars", f"{suggested:.2f}", first=True)
    return Confirm("Raise the total cap?", body, "raise it and resume", on_confirm, note)

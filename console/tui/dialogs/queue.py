"""The dialogs of the queue: retrying a run, asking for changes, going on after a hold, and raising a total cap."""

from collections.abc import Iterator
from decimal import Decimal

from ....agent.control import answers, caps, queueing, retrying
from ....agent.goals.amending import Options
from ....store.errors import UserError
from ....store.log.batches import total_cap
from ....store.log.database import Log
from ....store.parsing.amounts import dollars, parse_usd
from ....store.text import count
from ...listing.rows import RunRow, RunTable, total_usd
from ..selection import Selection
from ..styled import GAP, MUTED, WARNING, Paragraph, prose
from .confirm import Confirm, Done, Note
from .dialog import listed, objective


def retry(selection: Selection) -> Confirm:
    run = selection.run

    def on_confirm(log: Log, note: str) -> Done:
        again = retrying.retry(log, run.id, Options(), note)
        return Done(f"Queued as run {again}.", select=again)

    text = "It starts afresh on a branch, from the checkout as it is now, and the worker is shown the earlier patch."
    cost = f"It may cost {dollars(run.summary.goal.budget.usd)}."
    if run.summary.simulated:
        cost = "Its costs are simulated."
    body = [objective(run), prose(text), prose(cost, MUTED)]
    return Confirm(f"Retry run {run.id}?", body, "queue it", on_confirm, Note("A hint (optional)"))


def ask_for_changes(selection: Selection) -> Confirm:
    run = selection.run

    def on_confirm(log: Log, changes: str) -> Done:
        return Done(f"Queued as run {retrying.ask_for_changes(log, run.id, changes)}, after {run.id}.")

    text = "A new run starts from this result, with the same checks and terms, and lands as a commit after it."
    body = [objective(run), prose(text), prose(f"It may cost {dollars(run.summary.goal.budget.usd)}.", MUTED)]
    note = Note("What should change", first=True)
    return Confirm(f"Ask for changes to run {run.id}", body, "queue it", on_confirm, note)


def go_on(selection: Selection) -> Confirm:
    """Goes on with all that waits. At a total cap that would only hold the batch again, so the cap is raised."""
    table = selection.table
    if table.holds and table.holds[0].cause == "total_usd":
        return raise_total(table, next(row for row in table.rows if row.id == table.holds[0].runs[0]))

    def on_confirm(log: Log, _note: str) -> Done:
        return Done(f"Going on with {count(len(queueing.go_on(log)), 'run')}.")

    waiting = {*table.stranded, *(name for hold in table.holds for name in hold.runs)}
    rows = [row for row in table.rows if row.id in waiting]
    causes = [prose(message, WARNING) for message in dict.fromkeys(hold.message for hold in table.holds)]
    causes = causes or [prose("The queue was halted, or its process is gone.")]
    body = [*causes, GAP, prose("These runs will use this shell's key and variables."), *listed(rows)]
    return Confirm(f"Go on with {count(len(rows), 'run')}?", body, "go on", on_confirm)


def raise_total(table: RunTable, run: RunRow) -> Confirm:
    """Raises the cap over the runs that were queued together, and resumes this one."""
    batch = [row for row in table.rows if row.batch == run.batch]
    others = [row for row in batch if row.reason == "total_usd" and row.id != run.id]
    spent = total_usd(batch)
    old_cap = table.total_caps.get(run.batch or "", spent)
    suggested = caps.raised("usd", old_cap, spent)

    def body(log: Log) -> Iterator[Paragraph]:
        cap = dollars(total_cap(log, run.batch or "") or Decimal(0))
        text = f"The {count(len(batch), 'run')} of its queue spent {dollars(spent)} under a total cap of {cap}."
        yield prose(run.objective + "\n", "bold")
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
